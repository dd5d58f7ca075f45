"""`Logprob`, and `FlatLogprobs`, which keeps many positions in a few flat lists."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn, overload


@dataclass(frozen=True, slots=True)
class Logprob:
    """One candidate at one position. Without a tokenizer it has neither text nor bytes."""

    logprob: float
    rank: int | None = None
    decoded_token: str | None = None
    """The characters that this token would complete there."""
    token_bytes: bytes | None = None
    """The token's own bytes, which may be a part of a character."""


Position = dict[int, Logprob]
"""A position's candidates by id, the chosen one first."""


class FlatLogprobs(Sequence[Position]):
    """Positions in parallel lists, which spare the garbage collector an object per candidate.

    Position `i` is the stretch from `start_indices[i]` to `end_indices[i]`. Positions can only be
    appended.
    """

    def __init__(self) -> None:
        self.start_indices: list[int] = []
        self.end_indices: list[int] = []
        self.token_ids: list[int] = []
        self.logprobs: list[float] = []
        self.ranks: list[int | None] = []
        self.decoded_tokens: list[str | None] = []
        self.token_bytes: list[bytes | None] = []

    def append(
        self, position: Mapping[int, Logprob] | Iterable[tuple[int, Logprob]] | None
    ) -> None:
        """Add a position: a mapping, pairs that may repeat an id, or None for an empty one."""
        pairs = position.items() if isinstance(position, Mapping) else position or ()
        start = len(self.token_ids)
        for id, entry in pairs:
            self.token_ids.append(id)
            self.logprobs.append(entry.logprob)
            self.ranks.append(entry.rank)
            self.decoded_tokens.append(entry.decoded_token)
            self.token_bytes.append(entry.token_bytes)
        self.start_indices.append(start)
        self.end_indices.append(len(self.token_ids))

    def extend(self, positions: Iterable[Mapping[int, Logprob] | None]) -> None:
        for position in list(positions):
            self.append(position)

    def __len__(self) -> int:
        return len(self.start_indices)

    @overload
    def __getitem__(self, index: int) -> Position: ...
    @overload
    def __getitem__(self, index: slice) -> "FlatLogprobs": ...
    def __getitem__(self, index: int | slice) -> "Position | FlatLogprobs":
        if not isinstance(index, slice):
            return dict(self._pairs(index))
        part = FlatLogprobs()
        for position in range(len(self))[index]:
            part.append(self._pairs(position))
        return part

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, FlatLogprobs) else NotImplemented

    def __repr__(self) -> str:
        return f"<FlatLogprobs of {len(self)} positions>"

    def insert(self, *arguments: object) -> NoReturn:
        raise TypeError("FlatLogprobs can only be appended to; copy it with list() to edit it")

    __setitem__ = __delitem__ = insert

    def _pairs(self, position: int) -> list[tuple[int, Logprob]]:
        span = slice(self.start_indices[position], self.end_indices[position])
        columns = self.logprobs[span], self.ranks[span], self.decoded_tokens[span]
        entries = map(Logprob, *columns, self.token_bytes[span])
        return list(zip(self.token_ids[span], entries, strict=True))
