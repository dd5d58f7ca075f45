"""One output's progress through a grammar.

llguidance's matcher fails for good on a token that it rejects, an id out of range, or an EOS after
it has stopped. So it is fed only tokens that it has approved, and never an EOS.
"""

import ctypes
import operator
import os
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np
from llguidance import LLMatcher, LLParserLimits

from omnitok.grammar.bitmask import Bitmask, word_count
from omnitok.grammar.stack import with_room_for
from omnitok.grammar.vocabulary import Vocabulary

_INT32 = np.dtype(np.int32)
# A verbose error is a dump of the parser, with the output so far.
_LIMITS = LLParserLimits(verbose_errors=False)


class Grammar:
    """Follows one output, for one thread. It comes from `GuidanceBackend.compile_grammar`."""

    def __init__(self, vocabulary: Vocabulary, source: str) -> None:
        self._vocabulary = vocabulary
        self._source = source
        self._row_shape = (word_count(len(vocabulary.tokens)),)
        self._matcher = self._new_matcher()
        self._fed: list[int] = []
        self._terminated = False

    @property
    def error(self) -> str | None:
        """Why the grammar has failed, if it has: a step was past llguidance's limits, or no
        token spells what must come next. It accepts nothing until `rollback` or `reset`."""
        return self._matcher.get_error() or None

    def is_terminated(self) -> bool:
        """Whether an EOS has been accepted."""
        return self._terminated

    def validate_tokens(self, tokens: Iterable[SupportsIndex]) -> list[int]:
        """The longest start of `tokens` that would be accepted. The grammar does not advance."""
        ids = [operator.index(token) for token in tokens]
        if self._terminated or self._matcher.is_error():
            return []
        token_bytes, eos_ids = self._vocabulary.tokens, self._vocabulary.eos_ids
        if self._matcher.is_stopped():
            return [id for id in ids[:1] if id in eos_ids]
        for position, id in enumerate(ids):
            if id in eos_ids:
                del ids[position + 1 :]
            elif not (0 <= id < len(token_bytes) and token_bytes[id]):
                del ids[position:]
        return ids[: self._matcher.validate_tokens(ids)]

    def accept_tokens(self, tokens: Iterable[SupportsIndex]) -> bool:
        """Advance by all of `tokens`, or return false and advance by none."""
        ids = [operator.index(token) for token in tokens]
        if self.validate_tokens(ids) != ids:
            return False
        terminates = bool(ids) and ids[-1] in self._vocabulary.eos_ids
        if terminates:
            ids.pop()
        if ids and self._matcher.try_consume_tokens(ids) < len(ids):
            self._replay()
            return False
        self._fed += ids
        self._terminated |= terminates
        return True

    def rollback(self, n: int) -> None:
        """Undo the last `n` accepted tokens. An EOS counts as one."""
        accepted = len(self._fed) + self._terminated
        if not 0 <= operator.index(n) <= accepted:
            raise ValueError(f"cannot roll back {n} tokens: {accepted} have been accepted")
        if n and self._terminated:
            self._terminated = False
            n -= 1
        del self._fed[len(self._fed) - n :]
        # llguidance cannot roll back a failure, nor a Lark rule with `stop` or `max_tokens`.
        if self._matcher.is_error() or (n and not self._matcher.rollback(n)):
            self._replay()

    def reset(self) -> None:
        """Return to the start."""
        self.rollback(len(self._fed) + self._terminated)

    def fill_bitmask(self, mask: Bitmask, row: int = 0) -> None:
        """Write the tokens that may come next into a row. At the end, or on failure, it is EOS."""
        if getattr(mask, "dtype", None) != _INT32:
            raise TypeError("mask must be an int32 array, from allocate_token_bitmask")
        if mask.shape[1:] != self._row_shape:
            raise ValueError(
                f"mask must have the shape (rows, {self._row_shape[0]}), not {mask.shape}; "
                "get it from this backend's allocate_token_bitmask"
            )
        words = mask[operator.index(row)]
        if self._terminated:
            words.fill(0)
            for id in self._vocabulary.eos_ids:
                words.view(np.uint32)[id // 32] |= 1 << id % 32
        else:
            # `from_buffer` refuses a row that is read-only or not contiguous, and llguidance checks
            # the size. Its `compute_bitmask` needs no pointer, but takes half as long again.
            address = ctypes.addressof(ctypes.c_char.from_buffer(words))
            self._matcher.unsafe_compute_mask_ptr(address, words.nbytes)

    def _new_matcher(self) -> LLMatcher:
        log_level = int(os.environ.get("LLGUIDANCE_LOG_LEVEL") or 1)
        guidance, source = self._vocabulary.guidance, self._source
        return with_room_for(
            source, lambda: LLMatcher(guidance, source, log_level=log_level, limits=_LIMITS)
        )

    def _replay(self) -> None:
        self._matcher = self._new_matcher()
        self._matcher.consume_tokens(self._fed)
