"""The suites, by their names on the command line.

A suite is a module of this package with `rows(workload)`. The first line of its docstring captions
its tables, and its `MODELS`, if it has any, are those to measure by default.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from benchmarks.models import CHARTED, Model
from benchmarks.rows import Row, Workload

NAMES = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def rows(name: str, workload: Workload) -> Iterator[Row]:
    return _module(name).rows(workload)


def summary(name: str) -> str:
    return (_module(name).__doc__ or "").partition("\n")[0]


def default_models(name: str) -> list[Model]:
    return [Model(model) for model in getattr(_module(name), "MODELS", [CHARTED])]


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
