"""Follows the Unicode versions of tiktoken and `tokenizers`, whichever version Python has.

tiktoken and `tokenizers` class characters by Unicode 16, and `tokenizers` normalizes by Unicode 9.
Neither `unicodedata` nor the `regex` module can be held to a version, so the classes are a table.
"""

import functools
import re
import sys
import unicodedata
from pathlib import Path

from omnitok._fallback.spec import NormalForm

WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def knows(name: str) -> bool:
    """Whether the table has this property, or this group of general categories."""
    return bool(_ranges(name))


def members(name: str, limit: int = sys.maxunicode, *, negated: bool = False) -> str:
    """Return the inside of a regex class that matches a property, for characters up to `limit`."""
    ranges = _ranges(name)
    if negated:
        edges = [0, *(edge for span in ranges for edge in span), sys.maxunicode + 1]
        ranges = [span for span in zip(edges[::2], edges[1::2], strict=True) if span[0] < span[1]]
    # A class may not be empty, so its first range is kept in any case.
    wanted = [(start, end) for start, end in ranges if start <= limit] or ranges[:1]
    return "".join(f"{re.escape(chr(start))}-{re.escape(chr(end - 1))}" for start, end in wanted)


def normalize(form: NormalForm, text: str) -> str:
    """Normalize only the characters of Unicode 9, on which all later versions agree."""
    if text.isascii():
        return text
    return _in_unicode_9().sub(lambda run: unicodedata.normalize(form, run[0]), text)


@functools.cache
def _in_unicode_9() -> re.Pattern[str]:
    return re.compile(f"[{members('Age=9.0')}]+")


@functools.cache
def _ranges(name: str) -> list[tuple[int, int]]:
    """A property's code points, as half-open ranges in order. `L` is `Lu`, `Ll` and so on."""
    ranges = []
    for line in Path(__file__).with_name("unicode.txt").read_text(encoding="ascii").splitlines():
        label, *spans = line.split()
        if label != "#" and (label == name or (len(label) == 2 and label[0] == name)):
            for span in spans:
                first, _, last = span.partition("-")
                ranges.append((int(first, 16), int(last or first, 16) + 1))
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        touches = joined and joined[-1][1] == start
        joined.append((joined.pop()[0] if touches else start, end))
    return joined
