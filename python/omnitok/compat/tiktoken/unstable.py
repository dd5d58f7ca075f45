"""`encode_with_unstable`: how the end of a text could be encoded once more text follows it.

This is an estimate in tiktoken, and the same one here.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

from omnitok._fallback.pure.merge import Merger
from omnitok._fallback.pure.split import Splitter
from omnitok._fallback.pure.unicode import WHITESPACE
from omnitok._fallback.spec import Split

if TYPE_CHECKING:
    from omnitok.compat.tiktoken.core import Encoding


class Completer:
    def __init__(self, encoding: Encoding) -> None:
        self._encode = encoding.encode_ordinary
        self._ranks = encoding._mergeable_ranks
        self._tokens = {id: token for token, id in self._ranks.items()}
        self._sorted = sorted(self._ranks)
        self._max_bytes = max(map(len, self._ranks))
        self._splitter = Splitter(Split(encoding._pat_str, "tiktoken", keeps_rest=False))
        self._merger = Merger(self._ranks)

    def complete(self, ids: list[int], last_part: str) -> tuple[list[int], list[list[int]]]:
        """Given a text's ids and what follows its last special token, the method's result."""
        last_part.encode()  # tiktoken repairs no surrogates here, and raises this error.
        pieces = self._splitter.split(last_part)
        if not pieces:
            return ids, []
        # The last piece may grow, and whitespace may join the whitespace before it.
        cut = len(ids) - len(self._merger.encode(pieces[-1].encode()))
        while cut > 0 and self._is_blank(ids[cut]) and self._is_blank(ids[cut - 1]):
            cut -= 1
        tail = b"".join(self._tokens[id] for id in ids[cut:])
        return ids[:cut], [list(ids) for ids in sorted(set(map(tuple, self._completions(tail))))]

    def _completions(self, tail: bytes) -> Iterator[list[int]]:
        for token in self._starting_with(tail):
            yield [self._ranks[token]]
        # A token may start anywhere inside the tail, and run past its end.
        for start in range(max(1, len(tail) - self._max_bytes), len(tail)):
            for token in self._starting_with(tail[start:]):
                yield self._covering(len(tail), tail[:start] + token)
        # The last of several spaces goes to the word after them.
        last = tail.decode(errors="replace")[-1]
        if last in WHITESPACE and (before := tail.removesuffix(last.encode())):
            yield self._merger.encode(before) + self._merger.encode(last.encode())

    def _covering(self, byte_count: int, longer: bytes) -> list[int]:
        """The ids of `longer`, as far as they are needed for its first bytes."""
        try:
            ids = self._encode(longer.decode())
        except UnicodeDecodeError:
            ids = self._merger.encode(longer)
        needed = []
        for id in ids:
            if byte_count > 0:
                needed.append(id)
                byte_count -= len(self._tokens[id])
        return needed

    def _starting_with(self, prefix: bytes) -> list[bytes]:
        start = bisect_left(self._sorted, prefix)
        end = bisect_left(self._sorted, True, start, key=lambda token: not token.startswith(prefix))
        return self._sorted[start:end]

    def _is_blank(self, id: int) -> bool:
        return id in self._tokens and not self._tokens[id].strip(b" \t\n")
