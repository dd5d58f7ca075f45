"""How far ahead of the fastest agreeing peer omnitok means to be, and whether it is."""

from typing import NamedTuple

from benchmarks.results import Result
from devkit.peers import OMNITOK_ON_ONE_CORE

MEMORY = "peak MB"

_BY_SUITE = {
    "first-pass": 1.5,
    "startup": 2,
    "short-call": 1.25,
    "decode": 1.25,
    "long-run": 1,
    "two-cores": 1,
}
SUITES = tuple(_BY_SUITE)
_SECOND_CORE = 1.7
_EMBEDDING_MODELS = ("bert", "xlm-r")


class Comparison(NamedTuple):
    """omnitok against one rival, in one unit."""

    result: Result
    unit: str
    rival: str | None
    target: float

    @property
    def ratio(self) -> float | None:
        return self.result.ratio(self.rival, self.unit)

    @property
    def met(self) -> bool | None:
        """None if there is nothing to compare. Wrong ids miss every target."""
        if self.result.fails:
            return False
        return None if self.ratio is None else self.ratio >= self.target


def comparisons(result: Result) -> list[Comparison]:
    """What a row of one of `SUITES` is measured by. Memory is held against the quickest peer's."""
    units = result.units
    found = [
        Comparison(result, unit, result.best_peer(units[0]), 1)
        if unit == MEMORY
        else Comparison(result, unit, result.best_peer(unit), _target(result, unit))
        for unit in units
    ]
    if units and OMNITOK_ON_ONE_CORE.name in result.cells:
        found.append(Comparison(result, units[0], OMNITOK_ON_ONE_CORE.name, _SECOND_CORE))
    return found


def _target(result: Result, unit: str) -> float:
    if result.suite == "first-pass":
        is_lenient = result.label.endswith("multi") and result.model not in _EMBEDDING_MODELS
        if is_lenient or unit.startswith("warm"):
            return 1.25
    if (result.suite, result.model) == ("startup", "xlm-r"):
        return 5
    return _BY_SUITE[result.suite]
