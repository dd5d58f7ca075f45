"""Defines the result of `Tokenizer.chunk`. It avoids `dataclasses`, which is slow to import."""

from __future__ import annotations


class Chunk:
    """A part of a text, from character `start` to `end`. Encoded alone, it has `num_tokens` tokens.

    In Markdown, `headings` are the headings above its first text after any overlap, outermost
    first.
    """

    __slots__ = ("end", "headings", "num_tokens", "start", "text")

    def __init__(
        self, text: str, start: int, end: int, num_tokens: int, headings: tuple[str, ...] = ()
    ) -> None:
        self.text = text
        self.start = start
        self.end = end
        self.num_tokens = num_tokens
        self.headings = headings

    def __reduce__(self) -> tuple[type[Chunk], tuple[str, int, int, int, tuple[str, ...]]]:
        return Chunk, (self.text, self.start, self.end, self.num_tokens, self.headings)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Chunk):
            return NotImplemented
        return self.__reduce__() == other.__reduce__()

    def __repr__(self) -> str:
        place = f"start={self.start}, end={self.end}"
        headings = f", headings={self.headings}" if self.headings else ""
        return f"Chunk(text={self.text!r}, {place}, num_tokens={self.num_tokens}{headings})"
