"""The memory that one rendering of a template may take.

Sizes are in characters, and a list or a dict is as large as all that it holds. An operation whose
result can dwarf its operands is checked before it runs; any other, by its result.
"""

import re
from collections.abc import ItemsView, Iterable, KeysView, Sized, ValuesView
from typing import Any, TypeVar

from omnitok.errors import LimitError

T = TypeVar("T")

#: Each is a number of characters, and a multiple of the chat's size that is added to it.
MAX_VALUE = (1 << 24, 10)
MAX_TOTAL = (1 << 27, 100)
MAX_NUMBER_BITS = 1 << 12

_CONTAINERS = (list, tuple, set, KeysView, ValuesView, ItemsView)
_POINTER_SIZE = 8
_DATE_CHARS = 4
#: Operations that fill up to a width, and those that may insert an operand at every character.
_PADS = ("center", "ljust", "rjust", "zfill", "to_bytes", "batch", "slice")
_INSERTS = ("expandtabs", "indent", "translate", "urlize", "wordwrap")
#: Operations that may read all of an operand at every character.
_SEARCHES = ("trim", "strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition")


class RenderBudget:
    def __init__(self, variables: dict[str, Any]) -> None:
        self._sizes: dict[int, tuple[object, int]] = {}
        chat_size = self._size(variables)
        self._max_value = MAX_VALUE[0] + MAX_VALUE[1] * chat_size
        self._left = MAX_TOTAL[0] + MAX_TOTAL[1] * chat_size

    def charge(self, value: T) -> T:
        """Charges for a new value."""
        if isinstance(value, str | bytes):
            self._spend(len(value), len(value))
        elif isinstance(value, (dict, *_CONTAINERS)) and id(value) not in self._sizes:
            self._spend(self._size(value), _POINTER_SIZE * (len(value) + _POINTER_SIZE))
        elif isinstance(value, int):
            self._check_bits(value.bit_length())
        return value

    def join(self, pieces: Iterable[str]) -> str:
        """The pieces as one text, refused as soon as it is too long."""
        kept, size = [], 0
        for piece in pieces:
            size += len(piece)
            self._spend(size, len(piece))
            kept.append(piece)
        return "".join(kept)

    def check_before(self, operation: str, operands: list[Any]) -> None:
        """Refuses an operator, a filter or a method that would make too much at once."""
        if operation != "+" and operands and self._growth(operation, *operands) > self._left:
            raise LimitError(f"asks {operation!r} for more than {self._left:,} characters")

    def _growth(self, operation: str, subject: Any, *others: Any) -> int:
        numbers = [abs(other) for other in (subject, *others) if isinstance(other, int)]
        number = max(numbers, default=0)
        match operation, subject, others:
            case "**", int(), [int(power)]:
                self._check_bits(power * (abs(subject).bit_length() - 1))
            case "round", _, [int(digits), *_]:
                self._check_bits(abs(digits))
            case "*", _, [other] if len(numbers) == 1:
                repeated = other if isinstance(subject, int) else subject
                return number * self._size(repeated) * (1 if isinstance(repeated, str) else 8)
            case "replace", str(), [str(old), str(new), *_]:
                return subject.count(old) * len(new)
            case "join", Sized(), [separator, *_]:
                return len(subject) * self._size(separator)
            case "sum", Sized(), _ if any(isinstance(other, _CONTAINERS) for other in others):
                return len(subject) * self._size(subject)
            case "%" | "format" | "format_map", str() | bytes(), _:
                return self._formatted(str(subject), others)
            case "strftime_now", str(), _:
                # Python tries ever larger buffers of wide characters.
                return _POINTER_SIZE * (_widths(subject) + _DATE_CHARS * subject.count("%"))
            case "tojson", _, _:
                # Its output is charged as it comes, but for one line's indentation.
                return 100 * max((abs(o) for o in others if isinstance(o, int)), default=0)
            case _, str(), [str(sought), *_] if operation in _SEARCHES:
                return len(subject) * len(sought)
            case _ if operation in _PADS:
                return _POINTER_SIZE * number
            case _ if operation in (*_INSERTS, "replace"):
                return self._size(subject) * max([number, *map(self._size, others)])
        return 0

    def _formatted(self, pattern: str, values: tuple[Any, ...]) -> int:
        if re.search(r"%[^a-zA-Z%]{0,20}\*|\{[^{}]*:[^{}]*\{", pattern):
            raise LimitError("formats with a width that it computes")
        return _widths(pattern) + (pattern.count("%") + pattern.count("{")) * self._size(values)

    def _size(self, value: object) -> int:
        if isinstance(value, str | bytes):
            return len(value) + 1
        if not isinstance(value, (dict, *_CONTAINERS)):
            return 1 + (value.bit_length() // 3 if isinstance(value, int) else 0)
        # A container can hold another many times over. Keeping it alive keeps its id its own.
        if id(value) not in self._sizes:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            self._sizes[id(value)] = value, 1 + sum(map(self._size, items))
        return self._sizes[id(value)][1]

    def _spend(self, size: int, cost: int) -> None:
        if size > self._max_value:
            raise LimitError(f"makes a value of more than {self._max_value:,} characters")
        self._left -= cost
        if self._left < 0:
            raise LimitError("makes too much text along the way")

    @staticmethod
    def _check_bits(bits: int) -> None:
        if bits > MAX_NUMBER_BITS:
            raise LimitError(f"makes a number of more than {MAX_NUMBER_BITS:,} bits")


def _widths(pattern: str) -> int:
    return sum(int(digits[0][:20]) for digits in re.finditer(r"[1-9]\d*", pattern))
