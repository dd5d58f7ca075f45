"""The result of `Tokenizer.encode_chat`. Stored pickles name this module."""

from typing import NamedTuple


class ChatEncoding(NamedTuple):
    """A chat's ids, and for each a 1 if the assistant wrote it, or else a 0."""

    tokens: list[int]
    assistant_mask: list[int]
