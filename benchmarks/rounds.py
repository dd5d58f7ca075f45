"""Measure a row for every library, and judge their ids.

A machine's speed drifts, so the libraries take turns within each round, a different one going
first each time. Only ratios within a row mean anything.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.libraries import OMNITOK, Library
from benchmarks.models import Model
from benchmarks.processes import ProcessError
from benchmarks.rows import Row
from benchmarks.timings import Sample


@dataclass
class Cell:
    """How one library did on one row."""

    samples: list[Sample] = field(default_factory=list)
    error: ProcessError | None = None

    def median(self, unit: str) -> float:
        return statistics.median(sample.figures[unit] for sample in self.samples)


@dataclass(frozen=True)
class Result:
    """How every library did on one row."""

    label: str
    baseline: str | None
    model: Model
    cells: dict[Library, Cell]
    right_digest: str | None
    """None if no judge finished."""

    def finished(self, library: Library) -> bool:
        return library in self.cells and self.cells[library].error is None

    def agrees(self, library: Library) -> bool:
        """Whether it finished, with the judge's results in every round."""
        return self.finished(library) and all(
            sample.digest == self.right_digest for sample in self.cells[library].samples
        )

    @property
    def fails(self) -> bool:
        """Whether omnitok ran and was not shown to be right."""
        return OMNITOK in self.cells and not self.agrees(OMNITOK)


def measure(
    row: Row, model: Model, libraries: Sequence[Library], *, rounds: int, timeout: float
) -> Result:
    def sample(library: Library, cell: Cell) -> None:
        if cell.error is None:
            try:
                cell.samples.append(row.measure(library, model, timeout))
            except ProcessError as error:
                cell.error = error

    cells = {library: Cell() for library in libraries if model.runs_on(library)}
    turns = list(cells)
    for _ in range(rounds):
        for library in turns:
            sample(library, cells[library])
        turns = turns[1:] + turns[:1]

    for judge in model.judges:
        cell = cells.get(judge, Cell())
        if not cell.samples:
            sample(judge, cell)
        if cell.samples:
            return Result(row.label, row.baseline, model, cells, cell.samples[0].digest)
    return Result(row.label, row.baseline, model, cells, None)
