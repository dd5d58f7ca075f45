"""How far ahead of the fastest agreeing peer omnitok means to be, and whether it is."""

from typing import NamedTuple

from benchmarks.models import OWN_PATTERN
from benchmarks.results import Result
from devkit.peers import OMNITOK_ENCODING, OMNITOK_ON_ONE_CORE

MEMORY = "peak MB"

_BY_SUITE = {
    "first-pass": 1.5,
    "startup": 2,
    "short-call": 1.15,
    "short-lines": 1.3,
    "decode": 1.25,
    "long-run": 1,
    "two-cores": 1,
    "offsets": 1,
    "first-load": 1,
    "whole-job": 1,
}
SUITES = tuple(_BY_SUITE)
#: Against omnitok itself, run in another way.
_BY_VARIANT = {OMNITOK_ON_ONE_CORE.name: 1.5, OMNITOK_ENCODING.name: 1 / 4}
_FIRST_PASS = {"xlm-r": 2.5, "t5-model": 3, OWN_PATTERN: 1}
_HEADLINE_MODELS = ("o200k_base", "cl100k_base", "llama3", "qwen")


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
        if result.suite != "offsets"
    ]
    if result.model == OWN_PATTERN:
        found = [comparison._replace(rival="tiktoken") for comparison in found]
    variants = [name for name in _BY_VARIANT if units and name in result.cells]
    return found + [Comparison(result, units[0], name, _BY_VARIANT[name]) for name in variants]


def _target(result: Result, unit: str) -> float:
    is_count = result.label.startswith("count")
    if result.suite == "first-pass":
        if unit.startswith("warm"):
            return 1.25
        if result.model in _HEADLINE_MODELS:
            return 1.8 if is_count else 1.6
        return _FIRST_PASS.get(result.model, _BY_SUITE[result.suite])
    if result.suite == "short-call" and is_count:
        return 1.4
    if (result.suite, result.model) == ("first-load", "xlm-r"):
        return 1.5
    if (result.suite, result.model) == ("startup", "xlm-r"):
        return 5
    return _BY_SUITE[result.suite]
