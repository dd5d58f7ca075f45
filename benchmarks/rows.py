"""What a suite is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import corpus
from benchmarks.libraries import Library
from benchmarks.models import Model
from benchmarks.timings import Sample


@dataclass(frozen=True)
class Workload:
    """The text that the command line asks for."""

    megabytes: float
    held_out: bool

    def texts(self, kind: str, megabytes: float | None = None) -> list[bytes]:
        """Documents of `kind` as UTF-8: as many as were asked for, unless `megabytes` is given."""
        size = self.megabytes if megabytes is None else megabytes
        return [text.encode() for text in corpus.documents(kind, size, held_out=self.held_out)]


@dataclass(frozen=True)
class Row:
    """One line of a table, for each model."""

    label: str
    measure: Callable[[Library, Model, float], Sample]
    """Take one sample within so many seconds, or raise `ProcessError`."""
    baseline: str | None = None
    """The label of another row, to give omnitok's ratio to itself there."""
