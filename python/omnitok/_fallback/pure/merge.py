"""Byte-pair encoding: join the two neighbours of the lowest rank, until no two can be joined.

Looking through all neighbours after each join would be quadratic. So the pairs wait in a heap,
and a join adds only the two pairs that it creates.
"""

from dataclasses import dataclass
from heapq import heappop, heappush

from omnitok.errors import LimitError

#: Merging takes some 200 bytes for each byte of a piece.
MAX_PIECE_BYTES = 8 << 20


@dataclass(frozen=True)
class Merger:
    """The fields are those of `Spec`."""

    ids: dict[bytes, int]
    merges: dict[tuple[bytes, bytes], int] | None = None
    whole_pieces: bool = True

    def encode(self, piece: bytes) -> list[int]:
        """The ids of one piece."""
        if len(piece) > MAX_PIECE_BYTES:
            raise LimitError(
                f"the text has an unbroken run of more than {MAX_PIECE_BYTES >> 20} MiB, which is "
                "too long for the python backend; use the native one, or encode it in parts"
            )
        if self.whole_pieces and piece in self.ids:
            return [self.ids[piece]]
        # As in `tokenizers`, a byte that has no token is dropped before merging.
        singles = [piece[at : at + 1] for at in range(len(piece))]
        return [self.ids[token] for token in self._merge([b for b in singles if b in self.ids])]

    def rank(self, left: bytes, right: bytes) -> int | None:
        """Return the rank of a pair, or None if it never merges. A lower rank merges sooner."""
        if self.merges is None:
            return self.ids.get(left + right)
        return self.merges.get((left, right))

    def _merge(self, tokens: list[bytes]) -> list[bytes]:
        # A token stays at the index of its first byte, and the slots of its other bytes are
        # emptied. So the next token is at `start + len(token)`, and only links to the previous
        # token are stored.
        previous = list(range(-1, len(tokens)))
        pairs: list[tuple[int, int, int]] = []

        def offer(start: int) -> None:
            """Queue the pair that begins at `start`. Among equal ranks, the leftmost wins."""
            middle = start + len(tokens[start])
            if middle < len(tokens):
                rank = self.rank(tokens[start], tokens[middle])
                if rank is not None:
                    heappush(pairs, (rank, start, middle + len(tokens[middle])))

        for start in range(len(tokens)):
            offer(start)
        while pairs:
            _, start, end = heappop(pairs)
            middle = start + len(tokens[start])
            if not start < middle < end or middle + len(tokens[middle]) != end:
                continue  # One of the two has since been joined to another.
            tokens[start], tokens[middle] = tokens[start] + tokens[middle], b""
            previous[end] = start
            offer(start)
            if start > 0:
                offer(previous[start])
        return list(filter(None, tokens))
