"""What a run found, as plain data. In every ratio, more than 1 means that omnitok is ahead."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.timings import Figures

OURS = "omnitok"


@dataclass
class Cell:
    """How one library did on one row."""

    version: str
    samples: list[Figures] = field(default_factory=list)
    """From this run. There are none if `earlier` put the library far behind."""
    earlier: Figures | None = None
    """From the run that checked this version's outputs."""
    problem: str | None = None
    """Why its figures do not count, such as "differs" or "cannot load it"."""
    detail: str = ""

    @property
    def counts(self) -> bool:
        """Whether it ran in this run, with the reference's outputs."""
        return self.problem is None and bool(self.samples)

    def median(self, unit: str) -> float:
        return statistics.median(sample[unit] for sample in self.samples)


@dataclass
class Result:
    """How every library did on one row."""

    suite: str
    model: str
    label: str
    held_out: bool
    cells: dict[str, Cell]
    baseline: str | None = None
    conditions: str = ""
    """The machine, the text and omnitok's build."""

    @property
    def key(self) -> tuple[str, str, str, bool]:
        return self.suite, self.model, self.label, self.held_out

    @property
    def units(self) -> list[str]:
        return next((list(cell.samples[0]) for cell in self.cells.values() if cell.samples), [])

    @property
    def fails(self) -> bool:
        """Whether omnitok ran and was not shown to be right."""
        return any(is_ours(name) and cell.problem for name, cell in self.cells.items())

    def figure(self, name: str | None, unit: str) -> float | None:
        """A library's median figure, if it counts."""
        cell = self.cells.get(name)
        return cell.median(unit) if cell and cell.counts else None

    def best_peer(self, unit: str) -> str | None:
        """The fastest of the peers whose outputs are the reference's."""
        peers = [name for name, cell in self.cells.items() if cell.counts and not is_ours(name)]
        return max(peers, key=lambda name: merit(self.figure(name, unit), unit), default=None)

    def ratio(self, rival: str | None, unit: str) -> float | None:
        """The median of each round's ratio, so that a drift in the machine's speed cancels out."""
        ratios = self._ratios(rival, unit)
        return statistics.median(ratios) if ratios else None

    def spread(self, rival: str | None, unit: str) -> tuple[float, float] | None:
        """The quartiles of the ratios within each round, between which half of them lie."""
        ratios = self._ratios(rival, unit)
        if len(ratios) < 2:
            return None
        low, _, high = statistics.quantiles(ratios, n=4, method="inclusive")
        return low, high

    def _ratios(self, rival: str | None, unit: str) -> list[float]:
        if self.figure(OURS, unit) is None or self.figure(rival, unit) is None:
            return []
        rounds = zip(self.cells[OURS].samples, self.cells[rival].samples, strict=False)
        return [ratio(ours[unit], theirs[unit], unit) for ours, theirs in rounds]


def is_ours(name: str) -> bool:
    """Whether a cell is omnitok's, or that of a variant of it."""
    return name.startswith(OURS)


def merit(figure: float, unit: str) -> float:
    """A figure, turned so that more is better."""
    return figure if unit.endswith("/s") else 1 / figure


def ratio(ours: float | None, theirs: float | None, unit: str) -> float | None:
    return None if ours is None or theirs is None else merit(ours, unit) / merit(theirs, unit)


def load(file: Path) -> list[Result]:
    return [
        Result(**row | {"cells": {name: Cell(**cell) for name, cell in row["cells"].items()}})
        for row in json.loads(file.read_bytes())
    ]


def save(results: Iterable[Result], file: Path) -> None:
    """Add to the file's results, replacing those for the same rows."""
    kept = load(file) if file.exists() else []
    by_key = {result.key: asdict(result) for result in (*kept, *results)}
    temporary = file.with_name(f"{file.name}.temporary")
    temporary.write_text(json.dumps(list(by_key.values()), indent=1))
    temporary.replace(file)
