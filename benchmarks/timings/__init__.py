"""The timed loops. They run in a worker, where only the standard library can be relied on.

Texts arrive as bytes and are decoded anew for each pass. CPython keeps the UTF-8 form of a `str`
once a library has asked for it, so a reused string would be cheaper than a user's.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from devkit.adapters import BaseAdapter

Figures = dict[str, float]
"""By unit. More is better for a rate, such as "MB/s", and less for anything else."""


class Timed(NamedTuple):
    """What a loop took, and what it gave."""

    figures: Figures
    outputs: Iterable[list[int] | bytes]
    """What libraries must agree on. It is read only for a check, so it may be lazy."""


Timing = Callable[[BaseAdapter], Timed]
