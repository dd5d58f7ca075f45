"""The sections of a Markdown text, kept up to date as it is edited.

A parser takes a second for a megabyte, and a hint has milliseconds. So each line is classified
alone when it changes, and only the few that may be a heading or a fence are read together.
Headings inside quotes and lists start no section.
"""

import itertools
import re
from collections.abc import Callable, Iterator

from omnitok.lsp.text import Edit

_MARK = re.compile(
    r"""\ufeff?\ {0,3}(?:
        (?P<heading>\#{1,6})(?=\s|$)
      | (?P<underline>=+|-+)\s*$
      | (?P<bare_fence>`{3,}|~{3,})\s*$
      | (?:(?:[-+*]|\d{1,9}[.)])\ +)?(?P<fence>`{3,}(?=[^`]*$)|~{3,})
      | (?P<comment><!--)(?!.*-->)
    )""",
    re.VERBOSE,
)
#: The start of a quote, a list item, HTML or a table's row, which no underline makes a heading.
_OTHER_BLOCK = re.compile(r" {0,3}(?:[><|]|(?:[-+*]|\d{1,9}[.)])\s)")
#: An underlined heading is looked for only so far above its underline.
_MAX_HEADING_LINES = 8

#: The name of a group of `_MARK`, and its text.
Mark = tuple[str, str]


class Sections:
    """A section runs from its heading to the next of the same or a higher level."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._marks = list(map(_classify, lines))
        self._counts: dict[tuple[int, int], int] = {}

    def update(self, edit: Edit) -> None:
        """Takes in an edit that has been made to the lines. Untouched sections keep their count."""
        start, stop = edit.old_lines.start, edit.old_lines.stop
        self._marks[start:stop] = map(_classify, edit.new_lines)
        shift = len(edit.new_lines) - (stop - start)
        self._counts = {
            (first, end) if end <= start else (first + shift, end + shift): count
            for (first, end), count in self._counts.items()
            if end <= start or first >= stop
        }

    def counts(self, lines: range, count: Callable[[int, int], int]) -> Iterator[tuple[int, int]]:
        """The line and the count of each heading in `lines`. `count` takes a range of lines."""
        for section in self._spans():
            if section[0] in lines:
                if section not in self._counts:
                    self._counts[section] = count(*section)
                yield section[0], self._counts[section]

    def _spans(self) -> list[tuple[int, int]]:
        """Each section's first line, and the line after its last."""
        ends: dict[int, int] = {}
        unclosed: list[tuple[int, int]] = []
        for line, level in self._headings():
            while unclosed and unclosed[-1][1] >= level:
                ends[unclosed.pop()[0]] = line
            unclosed.append((line, level))
            ends[line] = len(self._lines)
        return list(ends.items())

    def _headings(self) -> Iterator[tuple[int, int]]:
        """Each heading's line and level."""
        fence, resume_at = "", 0
        marked = itertools.compress(itertools.count(), self._marks)
        for line, (kind, text) in zip(marked, filter(None, self._marks), strict=True):
            if line < resume_at:
                continue
            if fence:
                fence = "" if kind == "bare_fence" and text.startswith(fence) else fence
            elif kind == "heading":
                yield line, len(text)
            elif kind == "comment":
                resume_at = self._line_after(line, lambda text: "-->" in text)
            elif kind != "underline":
                fence = text
            elif line == 0 and text == "---":  # YAML front matter
                resume_at = self._line_after(line, lambda text: text.rstrip() in ("---", "..."))
            elif (first := self._paragraph_above(line, resume_at)) is not None:
                yield first, 1 if text[0] == "=" else 2

    def _line_after(self, line: int, is_last: Callable[[str], bool]) -> int:
        """The line after a block that starts at `line`. One that never ends is no block."""
        rest = range(line + 1, len(self._lines))
        return next((last + 1 for last in rest if is_last(self._lines[last])), line)

    def _paragraph_above(self, underline: int, top: int) -> int | None:
        """The first line of the paragraph that ends above an underline, if there is one."""
        first, top = underline, max(top, underline - _MAX_HEADING_LINES)
        while first > top and self._lines[first - 1].strip() and not self._marks[first - 1]:
            first -= 1
            if _OTHER_BLOCK.match(self._lines[first]):
                return None
        is_code = self._lines[first].startswith(("    ", "\t"))
        return None if first == underline or is_code else first


def _classify(line: str) -> Mark | None:
    found = _MARK.match(line)
    return (found.lastgroup, found[found.lastgroup]) if found and found.lastgroup else None
