"""`fits`, `truncate` and `chunk` for a backend that can only count, by the core's rules.

Whatever is returned has been counted as a text of its own. The core explains the constants.
"""

from collections.abc import Callable

from omnitok._fallback.adapter.budget import breaks
from omnitok._fallback.adapter.budget.search import longest
from omnitok._fallback.adapter.text import Span, as_str, repaired, spans_before_repair

_SLACK_TOKENS = 512
_UNITS_PER_TOKEN = 5


class Budget:
    """A number of tokens, and how they are counted."""

    def __init__(self, count: Callable[[str], int], max_tokens: int) -> None:
        self._count = count
        self._max_tokens = max_tokens
        self._marker_count = count("")

    def fits(self, text: str | bytes) -> bool:
        return self._excerpt(text)[1] <= self._max_tokens

    def truncate(self, text: str | bytes, keep: str) -> str:
        if keep not in ("start", "end", "ends"):
            raise ValueError(f'keep must be start, end or ends, not "{keep}"')
        room = self._room()
        excerpt, token_count, is_whole = self._excerpt(text, from_end=keep == "end")
        if token_count <= self._max_tokens:
            return excerpt
        if keep == "end":
            return self._with_end_of("", excerpt)
        if keep == "start":
            return excerpt[: self._start_length(excerpt, 0, room)]
        start = excerpt[: self._start_length(excerpt, 0, (room + 1) // 2)]
        rest = excerpt[len(start) :] if is_whole else self._excerpt(text, from_end=True)[0]
        return self._with_end_of(start, rest)

    def chunk(self, text: str | bytes, overlap: int) -> list[tuple[Span, int]]:
        """Return the span of characters and the number of tokens of each chunk."""
        given = as_str(text)
        if overlap >= self._max_tokens:
            raise ValueError(
                f"max_tokens must be above overlap, but they are {self._max_tokens} and {overlap}"
            )
        text, room = repaired(given), self._room()
        token_count = self._excerpt(text)[1]
        if text and token_count <= self._max_tokens:
            return [((0, len(given)), token_count)]

        spans, counts, start, end = [], [], 0, 0
        while end < len(text):
            start = end - self._overlap_length(text[start:end], overlap)
            reach = start + self._start_length(text, start, room)
            if reach <= end and start < end:
                start, reach = end, end + self._start_length(text, end, room)
            if reach <= end:
                raise ValueError(
                    f"the character at {end} alone has more tokens than max_tokens, which is "
                    f"{self._max_tokens}; raise it"
                )
            end = breaks.best(text, end, reach) if reach < len(text) else reach
            # A shorter text can have more tokens, and then the longer one is kept.
            if (token_count := self._count(text[start:end])) > self._max_tokens:
                end, token_count = reach, self._count(text[start:reach])
            spans.append((start, end))
            counts.append(token_count)
        return list(zip(spans_before_repair(given, spans), counts, strict=True))

    def _room(self) -> int:
        """Return the number of tokens that are left for text after BOS and EOS."""
        if self._max_tokens < self._marker_count:
            raise ValueError(
                f"max_tokens is {self._max_tokens}, but the model's special tokens alone take "
                f"{self._marker_count}; raise it, or leave add_special_tokens off"
            )
        return self._max_tokens - self._marker_count

    def _excerpt(self, text: str | bytes, from_end: bool = False) -> tuple[str, int, bool]:
        """Read from one end of the text until it ends or is far over the budget.

        Returns what was read, its count, and whether that is the whole text.
        """
        text = text if isinstance(text, bytes) else as_str(text)
        far_over = self._max_tokens + _SLACK_TOKENS
        length = far_over * _UNITS_PER_TOKEN
        while True:
            excerpt = repaired(as_str(text[-length:] if from_end else text[:length]))
            token_count, is_whole = self._count(excerpt), length >= len(text)
            if is_whole or token_count > far_over:
                return excerpt, token_count, is_whole
            length *= 2

    def _start_length(self, text: str, start: int, room: int) -> int:
        def count(end: int) -> int:
            return self._count(text[start:end]) - self._marker_count

        return longest(text, start, len(text), room, count)

    def _with_end_of(self, start: str, text: str) -> str:
        """Return `start`, followed by the longest end of `text` that fits with it."""
        used = self._count(start)

        def count(at: int) -> int:
            return max(0, self._count(start + text[at:]) - used)

        length = longest(text, len(text), 0, self._max_tokens - used, count)
        return start + text[len(text) - length :]

    def _overlap_length(self, chunk: str, overlap: int) -> int:
        """Return the length of the overlap with the next chunk. It is never all of `chunk`."""

        def count(at: int) -> int:
            return self._count(chunk[at:]) - self._marker_count if at else overlap + 1

        return overlap and longest(chunk, len(chunk), 0, overlap, count, whole_words=True)
