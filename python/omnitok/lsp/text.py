"""An open file's text, and the way between the protocol's positions and a `Document`'s offsets.

The lines are the client's own, so that its positions hold. The text that is counted has no BOM,
and LF for CRLF, as in the shell and in Neovim. An offset is an index into that text.
"""

import bisect
import io
import itertools
import re
from typing import NamedTuple

from lsprotocol.types import Position, Range

_BOM = "\ufeff"
_SURROGATE = re.compile("[\ud800-\udfff]")
#: For each of the protocol's encodings: Python's codec, and the bytes in one unit of a position.
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class OutOfRangeError(ValueError):
    """A range that the text does not have."""


class Edit(NamedTuple):
    """What a change did: to the counted text, and to the lines."""

    start: int
    end: int
    text: str
    old_lines: slice
    new_lines: list[str]


class Text:
    """Lines with their endings. The last has none, and so may be empty."""

    def __init__(self, text: str, encoding: str) -> None:
        #: False once an edit was left out, and the text may differ from the editor's.
        self.is_in_sync = True
        self._codec, self._unit_bytes = _CODECS[encoding]
        self.lines = _split(_without_surrogates(text))
        self._lengths = _counted_lengths(self.lines, is_first=True)
        #: The offset of each line, as far as one has been asked for since the last edit.
        self._starts = [0]

    def counted(self) -> str:
        """The whole text, as it is counted."""
        return "".join(self.lines).removeprefix(_BOM).replace("\r\n", "\n")

    def between(self, start: int, end: int) -> str:
        """The counted text between two offsets."""
        first, last = self._line_at(start), self._line_at(end)
        text = "".join(self.lines[first : last + 1]).replace("\r\n", "\n")
        shift = self._bom_length(first) - self._starts[first]
        return text[start + shift : end + shift]

    def replace(self, span: Range, text: str) -> Edit:
        """Applies a change. If its range is wrong, the text stays as it was."""
        if span.start.line > len(self.lines) or span.start > span.end:
            raise OutOfRangeError(
                f"lines {span.start.line + 1} to {span.end.line + 1} of {len(self.lines)}"
            )
        text = _without_surrogates(text)
        (first, column), (last, end_column) = self._locate(span.start), self._locate(span.end)
        start, end = self.offset(span.start), self.offset(span.end)
        head, tail = self.lines[first][:column], self.lines[last][end_column:]
        # An edit may bring a CR and an LF together, so both are taken into it.
        if not head and first > 0 and self.lines[first - 1].endswith("\r"):
            first, start, text = first - 1, start - 1, "\r" + text
            head = self.lines[first][:-1]
        if tail == "\n":
            end, text, tail = end + 1, text + "\n", ""

        new_lines = _split(head + text + tail)
        if last + 1 < len(self.lines):
            new_lines.pop()
        moves_bom = first == 0 and not head and _BOM in (self.lines[0][:1], new_lines[0][:1])
        if moves_bom:
            start, end = 0, self.line_offset(len(self.lines))
        old_lines = slice(first, last + 1)
        self.lines[old_lines] = new_lines
        self._lengths[old_lines] = _counted_lengths(new_lines, is_first=first == 0)
        del self._starts[first + 1 :]
        text = self.counted() if moves_bom else text.replace("\r\n", "\n")
        return Edit(start, end, text, old_lines, new_lines)

    def line_offset(self, line: int) -> int:
        """Where a line starts. The line after the last stands for the end."""
        known = len(self._starts) - 1
        if line > known:
            lengths = self._lengths[known:line]
            self._starts[known:] = itertools.accumulate(lengths, initial=self._starts[known])
        return self._starts[line]

    def offset(self, position: Position) -> int:
        """A position's offset. As the protocol asks, one past an end stands for that end."""
        line, column = self._locate(position)
        return self.line_offset(line) + max(column - self._bom_length(line), 0)

    def position(self, offset: int) -> Position:
        """An offset's position."""
        line = self._line_at(offset)
        column = offset - self._starts[line] + self._bom_length(line)
        return Position(line, self._unit_count(self.lines[line][:column]))

    def line_length(self, line: int) -> int:
        """In the units of a position, and without the line's ending."""
        return self._unit_count(self.lines[line].rstrip("\r\n"))

    def _line_at(self, offset: int) -> int:
        self.line_offset(len(self.lines) - 1)
        return bisect.bisect_right(self._starts, offset, hi=len(self.lines)) - 1

    def _locate(self, position: Position) -> tuple[int, int]:
        """A position's line, and its index there. One inside a character is that one's start."""
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        head = self.lines[position.line][: position.character].rstrip("\r\n")
        units = head.encode(self._codec)[: position.character * self._unit_bytes]
        return position.line, len(units.decode(self._codec, "ignore"))

    def _unit_count(self, text: str) -> int:
        return len(text.encode(self._codec)) // self._unit_bytes

    def _bom_length(self, line: int) -> int:
        return int(line == 0 and self.lines[0].startswith(_BOM))


def _split(text: str) -> list[str]:
    """Splits at LF, CRLF and CR alone. `str.splitlines` would also split at U+2028 and others."""
    lines = io.StringIO(text, newline="").readlines()
    return [*lines, ""] if not lines or lines[-1].endswith(("\r", "\n")) else lines


def _counted_lengths(lines: list[str], *, is_first: bool) -> list[int]:
    lengths = [len(line) - line.endswith("\r\n") for line in lines]
    lengths[0] -= is_first and lines[0].startswith(_BOM)
    return lengths


def _without_surrogates(text: str) -> str:
    """JSON can hold half a surrogate pair. U+FFFD is as wide as that in every encoding."""
    return _SURROGATE.sub("\ufffd", text)
