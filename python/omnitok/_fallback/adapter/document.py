"""A `Document` for the other backends: after an edit, it counts the whole text again."""

import operator
import threading
from collections.abc import Callable
from functools import lru_cache

from omnitok._fallback.adapter.text import Span, as_str


class Document:
    """A text whose count follows edits. Positions are in characters."""

    def __init__(
        self, text: str | bytes, count: Callable[[str], int], offsets: Callable[[str], list[Span]]
    ) -> None:
        self._text = as_str(text)
        self._editing = threading.Lock()
        self._count = count
        # The caches are keyed by the text, so an edit on another thread cannot leave them stale.
        self._whole_count = lru_cache(maxsize=1)(count)
        self._offsets = lru_cache(maxsize=1)(offsets)

    @property
    def text(self) -> str:
        return self._text

    @property
    def num_chars(self) -> int:
        return len(self._text)

    @property
    def num_tokens(self) -> int:
        return self._whole_count(self._text)

    def replace(self, start: int, end: int, text: str | bytes) -> None:
        """Replace the characters from `start` to `end` with `text`."""
        with self._editing:
            self._check(start, end)
            self._text = self._text[:start] + as_str(text) + self._text[end:]

    def count(self, start: int, end: int) -> int:
        """The number of tokens of these characters, encoded on their own."""
        self._check(start, end)
        return self._count(self._text[start:end])

    def token_span(self, index: int) -> Span:
        """The characters of the token at this index."""
        spans = self._offsets(self._text)
        if not 0 <= operator.index(index) < len(spans):
            raise IndexError(f"there is no token {index} among {len(spans)}")
        return spans[index]

    def _check(self, start: int, end: int) -> None:
        if not 0 <= operator.index(start) <= operator.index(end) <= len(self._text):
            raise ValueError(f"{start} to {end} is no range of {len(self._text)} characters")
