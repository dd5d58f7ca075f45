"""The plain twin of the extension's `Document`: after an edit, it counts the whole text again."""

import operator
from collections.abc import Callable

from omnitok.backends.text import Span, as_str


class Document:
    """A text whose count follows edits. Positions are in characters."""

    _num_tokens: int | None
    _spans: list[Span] | None

    def __init__(
        self, text: str | bytes, count: Callable[[str], int], offsets: Callable[[str], list[Span]]
    ) -> None:
        self._count = count
        self._offsets = offsets
        self._set(as_str(text))

    @property
    def text(self) -> str:
        return self._text

    @property
    def num_chars(self) -> int:
        return len(self._text)

    @property
    def num_tokens(self) -> int:
        if self._num_tokens is None:
            self._num_tokens = self._count(self._text)
        return self._num_tokens

    def replace(self, start: int, end: int, text: str | bytes) -> None:
        """Put `text` in the place of these characters."""
        self._check(start, end)
        self._set(self._text[:start] + as_str(text) + self._text[end:])

    def count(self, start: int, end: int) -> int:
        """The number of tokens of these characters, encoded on their own."""
        self._check(start, end)
        return self._count(self._text[start:end])

    def token_span(self, index: int) -> Span:
        """The characters of the token at this index."""
        if self._spans is None:
            self._spans = self._offsets(self._text)
        if not 0 <= operator.index(index) < len(self._spans):
            raise IndexError(f"there is no token {index} among {len(self._spans)}")
        return self._spans[index]

    def _set(self, text: str) -> None:
        self._text = text
        self._num_tokens = self._spans = None

    def _check(self, start: int, end: int) -> None:
        if not 0 <= operator.index(start) <= operator.index(end) <= len(self._text):
            raise ValueError(f"{start} to {end} is no range of {len(self._text)} characters")
