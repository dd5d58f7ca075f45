"""Finds the text that a candidate token would add after the tokens that were chosen."""

import codecs
from collections.abc import Iterable

from omnitok import Tokenizer


class Cursor:
    """The end of a sequence of chosen tokens: its last token, and any unfinished character."""

    def __init__(self, tok: Tokenizer, ids: Iterable[int], *, at_start: bool) -> None:
        self._tok = tok
        self._vocab = tok.vocab
        self._pending = b""
        # The next token is decoded after these ids. If this is None, its own bytes are used.
        self._context: list[int] | None = [] if at_start else None
        self._context_length = 0
        for id in ids:
            self.advance(id)

    def token_bytes(self, id: int) -> bytes:
        """The token's bytes. An id past the vocabulary has none, since models pad their logits."""
        return self._vocab.token_bytes(id) if id < len(self._vocab) else b""

    def peek(self, id: int) -> str:
        """The characters that `id` would complete."""
        return codecs.utf_8_decode(self._pending + self._added_bytes(id), "replace", False)[0]

    def advance(self, id: int) -> None:
        if not (own := self.token_bytes(id)):
            return
        unread = self._pending + self._added_bytes(id)
        self._pending = unread[codecs.utf_8_decode(unread, "replace", False)[1] :]
        self._context = [id] if _is_whole(own) else None
        self._context_length = len(self._tok.decode_bytes(self._context or []))

    def _added_bytes(self, id: int) -> bytes:
        """The bytes that `id` adds here.

        They may lack the token's space, which a decoder drops at the start of a text, and which
        WordPiece drops before punctuation.
        """
        own = self.token_bytes(id)
        if self._context is None or not _is_whole(own):
            return own
        return self._tok.decode_bytes([*self._context, id])[self._context_length :]


def _is_whole(token: bytes) -> bool:
    """Whether it is one or more whole characters."""
    return bool(token) and token.decode(errors="ignore").encode() == token
