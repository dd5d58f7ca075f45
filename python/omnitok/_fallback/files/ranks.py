"""Rank files: on each line, a token in base64 and its rank, which is also its id."""

import binascii
import hashlib
from pathlib import Path

from omnitok._fallback.files.sources import NEEDS_NATIVE
from omnitok._fallback.spec import AddedToken, Spec, Split
from omnitok.backends.vocab import Vocab
from omnitok.errors import FormatError, UnsupportedError


def read(
    path: Path, content: bytes, pattern: str | None, special_tokens: dict[str, int] | None
) -> Spec:
    """The tokenizer of a user's rank file."""
    if b"\0" in content[:4096]:
        raise UnsupportedError(f"{path} is binary; a SentencePiece model {NEEDS_NATIVE}")
    ids = parse(content, str(path))
    # The core knows some files by their hash, so any default here could disagree with it.
    if pattern is None or special_tokens is None:
        raise ValueError(
            f"{path} is a rank file, which holds neither a pattern nor special tokens; without "
            "the native backend, give both pattern and special_tokens, which may be empty"
        )
    fingerprint = hashlib.sha256(content + ascii((pattern, special_tokens)).encode()).hexdigest()
    return spec(ids, pattern, special_tokens, fingerprint)


def parse(content: bytes, name: str) -> dict[bytes, int]:
    """Each token's rank."""
    ids: dict[bytes, int] = {}
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            encoded, rank = line.split()
            token, id = binascii.a2b_base64(encoded, strict_mode=True), int(rank)
        except ValueError:
            raise FormatError(f"{name}, line {number}: expected base64 and a rank") from None
        if token in ids or not 0 <= id < 2**32:
            raise FormatError(f"{name}, line {number}: a repeated token, or an impossible rank")
        ids[token] = id
    if len(set(ids.values())) < len(ids):
        raise FormatError(f"{name} gives the same rank to two tokens")
    if missing := [byte for byte in range(256) if bytes([byte]) not in ids]:
        raise FormatError(f"{name} has no token for the byte {missing[0]:#04x}; is it cut off?")
    return ids


def spec(
    ids: dict[bytes, int],
    pattern: str,
    special: dict[str, int],
    fingerprint: str,
    *,
    exact: bool = True,
) -> Spec:
    """The tokenizer of these ranks, as tiktoken runs it."""
    tokens = {id: token for token, id in ids.items()}
    if taken := [text for text, id in special.items() if id in tokens]:
        raise FormatError(f"the special token {taken[0]!r} has the id of an ordinary token")
    # If two special tokens share an id, that id decodes to the first of them.
    tokens |= {id: text.encode() for text, id in reversed(special.items())}
    return Spec(
        vocab=Vocab(tokens, special=special),
        ids=ids,
        added=[AddedToken(text, id) for text, id in special.items()],
        splits=[Split(pattern, "tiktoken", keeps_rest=False)],
        fingerprint=fingerprint,
        exact=exact,
    )
