"""Repairs invalid text for a backend, and maps its tokens' offsets back to the original."""

import re
from collections.abc import Iterable
from itertools import accumulate

_SURROGATE = re.compile("[\ud800-\udfff]")
_CHARACTER = re.compile("[\ud800-\udbff][\udc00-\udfff]|.", re.DOTALL)

Span = tuple[int, int]


def as_str(text: str | bytes) -> str:
    """Return the text as the `str` whose length `num_chars` reports."""
    if isinstance(text, bytes):
        return text.decode(errors="replace")
    if not isinstance(text, str):
        raise TypeError(f"text must be str or bytes, not {type(text).__name__}")
    return text


def repaired(text: str) -> str:
    """Read surrogates as tiktoken does: a pair is its character, and a lone one is U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def spans_before_repair(text: str, spans: list[Span]) -> list[Span]:
    """Move spans in `repaired(text)` to `text`, where a pair of surrogates is two characters."""
    if not _SURROGATE.search(text):
        return spans
    places = [0, *accumulate(map(len, _CHARACTER.findall(text)))]
    return [(places[start], places[end]) for start, end in spans]


def spans_of(tokens: Iterable[bytes]) -> list[Span]:
    """Return each token's span of characters in the text that the tokens spell."""
    spans, char_offset = [], 0
    for token in tokens:
        starts_inside = b"\x80" <= token < b"\xc0"
        start = max(0, char_offset - starts_inside)
        char_offset += sum(not 0x80 <= byte < 0xC0 for byte in token)
        spans.append((start, char_offset))
    return spans
