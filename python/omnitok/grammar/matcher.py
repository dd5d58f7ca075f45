"""Follows one output's progress through a grammar.

llguidance's matcher never recovers from a token that it rejects, an id out of range, or an EOS
after it has stopped. So it is fed only tokens that it has approved, and never an EOS.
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
    """Follows one output, on one thread. It comes from `GuidanceBackend.compile_grammar`.

    >>> backend = GuidanceBackend(from_pretrained("gpt2"))
    >>> grammar = backend.compile_grammar("choice", ["yes", "no"])
    >>> yes, eos = 8505, 50256
    """

    def __init__(self, vocabulary: Vocabulary, source: str) -> None:
        self._vocabulary = vocabulary
        self._source = source
        self._row_shape = (word_count(len(vocabulary.tokens)),)
        self._matcher = self._new_matcher()
        self._fed: list[int] = []
        self._terminated = False

    @property
    def error(self) -> str | None:
        """Why the grammar has failed, or `None`.

        It fails if a step is past llguidance's limits, or if no token spells what must come next.
        It then accepts nothing until `rollback` or `reset`.
        """
        return self._matcher.get_error() or None

    def is_terminated(self) -> bool:
        """Tell whether an EOS has been accepted.

        >>> grammar.accept_tokens([yes, eos]), grammar.is_terminated()
        (True, True)
        """
        return self._terminated

    def validate_tokens(self, tokens: Iterable[SupportsIndex]) -> list[int]:
        """Return the longest prefix of `tokens` that would be accepted, without advancing.

        >>> grammar.validate_tokens([yes, yes])
        [8505]
        """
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
        """Advance by all of `tokens` and return true, or advance by none and return false.

        >>> grammar.accept_tokens([yes, yes]), grammar.accept_tokens([yes])
        (False, True)
        """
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
        """Undo the last `n` accepted tokens. An EOS counts as one.

        >>> grammar.accept_tokens([yes, eos])
        True
        >>> grammar.rollback(1)
        >>> grammar.is_terminated()
        False

        Raises:
            ValueError: Fewer than `n` tokens have been accepted.
        """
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
        """Undo all the accepted tokens.

        >>> grammar.accept_tokens([yes])
        True
        >>> grammar.reset()
        >>> grammar.accept_tokens([yes])
        True
        """
        self.rollback(len(self._fed) + self._terminated)

    def fill_bitmask(self, mask: Bitmask, row: int = 0) -> None:
        """Write the tokens that may come next into a row of `mask`.

        Once the output has ended, or the grammar has failed, only EOS is allowed.

        >>> mask = backend.allocate_token_bitmask(1)
        >>> grammar.fill_bitmask(mask)
        >>> int(mask[0, yes // 32]) >> yes % 32 & 1
        1

        Raises:
            TypeError: `mask` is not an array of `int32`.
            ValueError: `mask` was made for a vocabulary of another size.
        """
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
            # the size. Its `compute_bitmask` needs no pointer, but is 50% slower.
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
