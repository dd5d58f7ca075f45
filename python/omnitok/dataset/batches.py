"""Hands a batch of texts or chats to the core, and tallies what comes back."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from omnitok import _native
from omnitok.dataset.summary import Tally
from omnitok.tokenizer import Tokenizer


class Encoded(NamedTuple):
    """A batch's rows. Row `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[numpy.uint32]
    offsets: NDArray[numpy.int64]
    mask: NDArray[numpy.uint8] | None


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A tokenizer with a job's options."""

    tokenizer: Tokenizer
    parse_special: bool
    add_special_tokens: bool
    eos_id: int | None = None

    def count(self, values: Any, has_chats: bool) -> tuple[NDArray[Any], Tally]:
        """Return each row's length, which is 0 for a null, and the batch's tally."""
        if has_chats:
            counts, trained, exact = self._call(_native.count_chats, values)
            lengths = numpy.asarray(counts)
            return lengths, _tally(lengths, values.count(None), trained, exact)
        column = self.tokenizer.count_column(
            values, parse_special=self.parse_special, add_special_tokens=self.add_special_tokens
        )
        lengths = numpy.asarray(column._values)
        return lengths, _tally(lengths, column._null_count)

    def encode(self, values: Any, has_chats: bool) -> tuple[Encoded, Tally]:
        """Return the rows' ids, with their mask if they are chats, and the batch's tally."""
        if has_chats:
            ids, offsets, mask = map(numpy.asarray, self._call(_native.encode_chats, values))
            trained = int(numpy.count_nonzero(mask))
            return Encoded(ids, offsets, mask), _tally(
                numpy.diff(offsets), values.count(None), trained
            )
        options = self.parse_special, self.add_special_tokens, self.eos_id
        column = _native.encode_column(self._core(), values, *options)
        ids, offsets = numpy.asarray(column.ids), numpy.asarray(column.offsets)
        return Encoded(ids, offsets, None), _tally(numpy.diff(offsets), column._null_count)

    def chat_fingerprint(self) -> str:
        """Return a hash of the model's chat format."""
        return _native.chat_fingerprint(self._core())

    def _core(self) -> _native.Tokenizer:
        core = self.tokenizer._core
        assert core is not None
        return core

    def _call(self, function: Callable[..., Any], chats: list[Any]) -> Any:
        return function(self.tokenizer._chats, chats, self.parse_special)


def _tally(
    lengths: NDArray[Any], null_count: int, trained: int | None = 0, exact: bool = True
) -> Tally:
    others = numpy.sort(lengths)[null_count:] if null_count else lengths
    return Tally(Counter(others.tolist()), null_count, trained_tokens=trained, exact=exact)
