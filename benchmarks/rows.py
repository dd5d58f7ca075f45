"""The types that a benchmark suite takes and returns."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Literal, NamedTuple

from benchmarks.models import CHARTED, Model
from benchmarks.timings import Figures
from devkit import corpus
from devkit.peers import Library


@dataclass(frozen=True)
class Workload:
    """The model and the text that the command line asks for."""

    model: Model
    megabytes: float
    held_out: bool

    @property
    def is_charted(self) -> bool:
        """Whether the chart draws on it, and so needs every round of every peer."""
        return self.model.name == CHARTED and not self.held_out

    def texts(self, kind: str, megabytes: float | None = None) -> list[bytes]:
        """Documents of `kind` as UTF-8: as many as were asked for, unless `megabytes` is given."""
        size = self.megabytes if megabytes is None else megabytes
        return _texts(kind, size, self.held_out)


@cache
def _texts(kind: str, megabytes: float, held_out: bool) -> list[bytes]:
    return [text.encode() for text in corpus.documents(kind, megabytes, held_out=held_out)]


class Turn(NamedTuple):
    """One library's turn at a row."""

    library: Library
    model: Model
    cpu_seconds: int
    check: bool
    """Whether the sample needs a digest. A library's first turn always does."""


class Sample(NamedTuple):
    """One measurement."""

    figures: Figures
    digest: str | None
    """Of the outputs. Libraries agree when their digests are equal."""


Measure = Callable[[Turn], Sample]
"""Takes one sample, or raises `ProcessError`. Its pickle names its job in the cache."""


@dataclass(frozen=True)
class Row:
    """One line of a table."""

    label: str
    measure: Measure
    _: KW_ONLY
    reference: Measure | None = None
    """A cheaper way to the same digest."""
    variants: tuple[Library, ...] = ()
    """Other ways to run a library, which take turns beside it."""
    drop_slow: Literal["never", "after a round", "at once"] = "never"
    """When to drop peers that are far behind. "at once" goes by figures kept from an earlier run,
    so it is only for CPU time, which a busy machine changes little."""
    has_peers: bool = True
    """False for a row that only holds omnitok against its variants."""
    baseline: str | None = None
    """The label of another row, to give omnitok's ratio to itself there."""
