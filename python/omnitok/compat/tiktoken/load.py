"""`tiktoken.load`: reading and writing ranks, with tiktoken's cache for downloads."""

from __future__ import annotations

import binascii
from pathlib import Path

_SILENCE_SECONDS = 30


def read_file(blobpath: str) -> bytes:
    """Read a path or a URL. Schemes other than HTTP need the package `blobfile`."""
    if "://" not in blobpath:
        return Path(blobpath).read_bytes()
    if not blobpath.startswith(("http://", "https://")):
        import importlib

        return bytes(importlib.import_module("blobfile").read_bytes(blobpath))
    import urllib.request

    with urllib.request.urlopen(blobpath, timeout=_SILENCE_SECONDS) as response:
        return bytes(response.read())


def check_hash(data: bytes, expected_hash: str) -> bool:
    """Whether `data` has this SHA-256."""
    import hashlib

    return hashlib.sha256(data).hexdigest() == expected_hash


def read_file_cached(blobpath: str, expected_hash: str | None = None) -> bytes:
    """Read a file, caching it if it is a URL. Raises `ValueError` if its hash is wrong."""
    from omnitok._fallback.files import openai

    def is_right(content: bytes) -> bool:
        return not expected_hash or check_hash(content, expected_hash)

    cached = openai.tiktoken_cache(blobpath) if "://" in blobpath else None
    if cached is not None and cached.is_file() and is_right(content := cached.read_bytes()):
        return content
    if not is_right(content := read_file(blobpath)):
        raise ValueError(
            f"Hash mismatch: the file's SHA-256 is not {expected_hash}; fetch it again"
        )
    if cached is not None:
        openai.keep(cached, content)
    return content


def load_tiktoken_bpe(tiktoken_bpe_file: str, expected_hash: str | None = None) -> dict[bytes, int]:
    """Read the ranks from a rank file."""
    ranks = {}
    for line in filter(None, read_file_cached(tiktoken_bpe_file, expected_hash).splitlines()):
        try:
            token, rank = line.split()
            ranks[binascii.a2b_base64(token)] = int(rank)
        except ValueError:
            raise ValueError(f"{line[:80]!r} is not a token in base64 and its rank") from None
    return ranks


def dump_tiktoken_bpe(bpe_ranks: dict[bytes, int], tiktoken_bpe_file: str) -> None:
    """Write a rank file, to a local path."""
    Path(tiktoken_bpe_file).write_bytes(_rank_file(bpe_ranks))


def _rank_file(ranks: dict[bytes, int]) -> bytes:
    tokens = sorted(ranks, key=ranks.__getitem__)
    return b"".join(b"%b %d\n" % (binascii.b2a_base64(t, newline=False), ranks[t]) for t in tokens)


def data_gym_to_mergeable_bpe_ranks(
    vocab_bpe_file: str,
    encoder_json_file: str,
    vocab_bpe_hash: str | None = None,
    encoder_json_hash: str | None = None,
    clobber_one_byte_tokens: bool = False,
) -> dict[bytes, int]:
    """Read the ranks from GPT-2's two files. The ids must follow the order of the merges."""
    import json

    from omnitok.backends import alphabet

    ids = json.loads(read_file_cached(encoder_json_file, encoder_json_hash))
    special = ("<|endoftext|>", "<|startoftext|>")
    ranks = {alphabet.read(token) or b"": id for token, id in ids.items() if token not in special}
    merges = read_file_cached(vocab_bpe_file, vocab_bpe_hash).decode().split("\n")[1:-1]
    ordered = [
        bytes([byte]) for byte in sorted(range(256), key=lambda b: alphabet.spell(bytes([b])))
    ]
    ordered += [alphabet.read("".join(merge.split())) or b"" for merge in merges]
    expected = {token: rank for rank, token in enumerate(ordered)}
    if clobber_one_byte_tokens:
        expected |= {token: rank for token, rank in ranks.items() if len(token) == 1}
    if ranks != expected:
        raise AssertionError(
            f"the ids in {encoder_json_file} do not follow the order of the merges"
        )
    return ranks
