"""Decodes ids as they arrive, for a backend that has only `decode_bytes`.

To find a token's bytes, this decodes it together with the previous token, and keeps the bytes that
it adds.
"""

import codecs
import operator
from collections.abc import Callable
from typing import SupportsIndex

_REPLACEMENT = "\ufffd".encode()
#: An unfinished character has at most this many bytes, and so at most this many tokens.
_UNFINISHED_BYTES = 3


class StreamDecoder:
    """Takes ids one at a time, and returns the text that each completes.

    Args:
        decode: Returns the bytes of some ids. Its second argument skips special tokens.
        may_change: Tells whether later ids can still change how the given ids are decoded.
    """

    def __init__(
        self,
        decode: Callable[[list[int], bool], bytes],
        may_change: Callable[[list[int]], bool],
        prompt: list[int],
        skip_special_tokens: bool,
    ) -> None:
        self._decode = decode
        self._may_change = may_change
        self._skips = skip_special_tokens
        self._chars = codecs.getincrementaldecoder("utf-8")("replace")
        self._decoded: list[int] = []
        # The prompt's text is not returned, except for a character that it leaves unfinished.
        end = self._end_of_whole_chars(prompt)
        self._waiting = prompt[:end]
        self._decode_waiting()
        self._waiting = prompt[end:]

    def push(self, id: SupportsIndex) -> str:
        """The text that this token completes."""
        id = operator.index(id)
        # This also refuses an unknown id, before anything has changed.
        if not self._decode([id], self._skips) and self._skips and self._decode([id], False):
            return ""
        last = [*self._waiting[-_UNFINISHED_BYTES:], id]
        must_wait = self._may_change(last)
        self._waiting.append(id)
        return "" if must_wait else self._decode_waiting()

    def finish(self) -> str:
        """The rest of the text, with U+FFFD for a character that was never finished."""
        return self._decode_waiting() + self._chars.decode(b"", final=True)

    def _end_of_whole_chars(self, ids: list[int]) -> int:
        for end in range(len(ids), max(len(ids) - _UNFINISHED_BYTES, 0) - 1, -1):
            if not self._decode(ids[:end], self._skips).endswith(_REPLACEMENT):
                return end
            if not self._may_change(ids[:end][-_UNFINISHED_BYTES - 1 :]):
                break
        return len(ids)

    def _decode_waiting(self) -> str:
        if not self._waiting:
            return ""
        before = self._decode(self._decoded, self._skips)
        after = self._decode(self._decoded + self._waiting, self._skips)
        if after.startswith(before):
            added = after[len(before) :]
        else:
            added = self._decode(self._waiting, self._skips)
        self._decoded, self._waiting = self._waiting, []
        return self._chars.decode(added)
