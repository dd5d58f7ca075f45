"""`encode_with_unstable`: how the end of a text could be encoded once more text follows it.

tiktoken only estimates this, and this module makes the same estimate.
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
        self._encode_batch = encoding._tokenizer.encode_batch
        self._ranks = encoding._mergeable_ranks
        self._tokens = {id: token for token, id in self._ranks.items()}
        self._sorted = encoding._sorted_tokens
        self._max_bytes = max(map(len, self._ranks))
        self._splitter = Splitter(Split(encoding._pat_str, "tiktoken", keeps_rest=False))
        self._merger = Merger(self._ranks)

    def complete(self, ids: list[int], last_part: str) -> tuple[list[int], list[list[int]]]:
        """Split `ids` into stable ids and completions. `last_part` follows any special token."""
        last_part.encode()  # tiktoken repairs no surrogates here, and raises this error.
        stable, tail = self._split_off_tail(ids, last_part)
        completions = self._completions(tail) if tail else ()
        return stable, list(map(list, sorted(completions)))

    def encode_broken(self, text: str, rest: bytes) -> list[int]:
        """Encode a text followed by invalid UTF-8. All of `rest` joins the text's last piece."""
        stable, tail = self._split_off_tail(self._encode(text), text)
        return stable + self._merger.encode(tail + rest)

    def _split_off_tail(self, ids: list[int], last_part: str) -> tuple[list[int], bytes]:
        pieces = self._splitter.split(last_part)
        if not pieces:
            return ids, b""
        # The last piece may grow, and whitespace may join the whitespace before it.
        cut = len(ids) - len(self._merger.encode(pieces[-1].encode()))
        while cut > 0 and self._is_blank(ids[cut]) and self._is_blank(ids[cut - 1]):
            cut -= 1
        return ids[:cut], b"".join(self._tokens[id] for id in ids[cut:])

    def _completions(self, tail: bytes) -> set[tuple[int, ...]]:
        found: set[tuple[int, ...]] = {(self._ranks[token],) for token in self._starting_with(tail)}
        # A token may start anywhere inside the tail, and run past its end.
        for start in range(max(1, len(tail) - self._max_bytes), len(tail)):
            longer = [tail[:start] + token for token in self._starting_with(tail[start:])]
            found.update(self._covering(len(tail), longer))
        # The last of several spaces goes to the word after them.
        last = tail.decode(errors="replace")[-1]
        if last in WHITESPACE and (before := tail.removesuffix(last.encode())):
            found.add((*self._merger.encode(before), *self._merger.encode(last.encode())))
        return found

    def _covering(self, byte_count: int, texts: list[bytes]) -> Iterator[tuple[int, ...]]:
        """Yield the first ids of each text, just enough to cover `byte_count` bytes."""
        tokens = self._tokens
        encodings = self._encode_batch(texts, parse_special=False)
        for text, encoding in zip(texts, encodings, strict=True):
            ids = encoding.tokens
            if not text.isascii() and text.decode(errors="ignore").encode() != text:
                ids = self._merger.encode(text)
            missing, count = byte_count, 0
            while missing > 0 and count < len(ids):
                missing -= len(tokens[ids[count]])
                count += 1
            yield tuple(ids[:count])

    def _starting_with(self, prefix: bytes) -> list[bytes]:
        start = bisect_left(self._sorted, prefix)
        end = bisect_left(self._sorted, True, start, key=lambda token: not token.startswith(prefix))
        return self._sorted[start:end]

    def _is_blank(self, id: int) -> bool:
        return id in self._tokens and not self._tokens[id].strip(b" \t\n")
