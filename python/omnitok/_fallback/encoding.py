"""The two classes of `omnitok.encoding` in Python. Type checkers read these."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, NoReturn, Self

    # Type checkers know the type of each unpacked item only for a tuple.
    class _Unpacks(tuple[list[int], int, int]):
        def __new__(cls, tokens: list[int], num_chars: int) -> Self: ...

else:
    _Unpacks = object


class Encoding(_Unpacks):
    """A text's ids and its two counts. It unpacks into `tokens, num_tokens, num_chars`."""

    __module__ = "omnitok.encoding"
    __slots__ = ("num_chars", "tokens")

    def __init__(self, tokens: list[int], num_chars: int) -> None:
        self.tokens = tokens
        self.num_chars = num_chars

    @property
    def num_tokens(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.tokens, self.num_tokens, self.num_chars))

    def __len__(self) -> NoReturn:
        # tiktoken's users write len(enc.encode(text)), and 3 would look like an answer.
        raise TypeError("an Encoding has no len(): use its num_tokens, or Tokenizer.count(text)")

    def __bool__(self) -> bool:
        return bool(self.tokens)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoding):
            return NotImplemented
        return (self.tokens, self.num_chars) == (other.tokens, other.num_chars)

    def __reduce__(self) -> tuple[type[Encoding], tuple[list[int], int]]:
        return Encoding, (self.tokens, self.num_chars)

    def __repr__(self) -> str:
        counts = f"num_tokens={self.num_tokens}, num_chars={self.num_chars}"
        return f"Encoding(tokens={self.tokens}, {counts})"


class BaseTokenizer:
    """Gives `Tokenizer` its two commonest methods. The subclass sets `_backend`."""

    __slots__ = ()
    _backend: Any

    def __new__(cls, backend: object) -> Self:
        return super().__new__(cls)

    def encode(
        self,
        text: str | bytes,
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> Encoding:
        """Encode a text. The result unpacks into `tokens`, `num_tokens` and `num_chars`.

        >>> tok.encode("Hello, world!")
        Encoding(tokens=[13225, 11, 2375, 0], num_tokens=4, num_chars=13)

        Raises:
            TypeError: `text` is neither `str` nor `bytes`.
        """
        return Encoding(*self._backend.encode(text, parse_special, add_special_tokens))

    def count(
        self,
        text: str | bytes,
        *,
        parse_special: bool | None = None,
        add_special_tokens: bool = False,
    ) -> int:
        """Count a text's tokens. This is faster than `encode`, since it builds no list.

        >>> tok.count("Hello, world!")
        4

        Raises:
            TypeError: `text` is neither `str` nor `bytes`.
        """
        count: int = self._backend.count(text, parse_special, add_special_tokens)
        return count
