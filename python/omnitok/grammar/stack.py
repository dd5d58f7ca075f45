"""Gives enough stack to llguidance's compiler, whose recursion has no bound.

A chain of a few thousand rules overflows an ordinary stack, and that ends the process. So a source
that could nest deeply is compiled on a thread with a larger one. Only the used part of that stack
takes memory.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

from omnitok.background import Background

T = TypeVar("T")

#: The levels of nesting that the largest stack holds. llguidance limits a JSON schema itself.
MAX_LEVELS = 1 << 15

#: A level was measured at under 6 kB, and Windows gives a thread less than 256 MiB.
_LEVEL_BYTES = 16 << 10
_MIN_MIB, _MAX_MIB = 8, 255
#: The levels that the caller's own stack is trusted to hold.
_FREE_LEVELS = 64

#: The size of a new thread's stack is a setting of the whole process.
_setting_size = threading.Lock()


def level_count(source: str) -> int:
    """Bound the source's nesting by counting its rules, keys and brackets, escaped or not."""
    return sum(map(source.count, (":", "(", "[", "~", r"\u00")))


def with_room_for(source: str, compile: Callable[[], T]) -> T:
    """Call `compile` on a stack that is large enough for `source`."""
    if (levels := level_count(source)) <= _FREE_LEVELS:
        return compile()
    with _setting_size:
        usual = threading.stack_size(min(_MIN_MIB + (levels * _LEVEL_BYTES >> 20), _MAX_MIB) << 20)
        try:
            compiling = Background(compile)
        finally:
            threading.stack_size(usual)
    return compiling.wait()
