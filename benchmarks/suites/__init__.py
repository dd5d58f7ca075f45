"""The suites, by their names on the command line.

A suite is a module of this package with `rows(workload)`; the first line of its docstring
captions its tables.
"""

import importlib
import pkgutil

SUITES = {
    module.name.replace("_", "-"): importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}
