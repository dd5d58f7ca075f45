"""Real text to measure on: source code, English prose and other languages.

It is made from Debian packages on first use, and kept. Documents are distinct and ordered by their
SHA-256, so that any prefix is a fair sample. `python -m devkit.corpus` only builds it.
"""

import hashlib
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from devkit import SetupError, corpus_sources
from devkit.cache import cached
from devkit.debian import unpack

KINDS = ("code", "prose", "multi")
MEGABYTE = 1_000_000
DEFAULT_MEGABYTES = 8


def documents(kind: str, megabytes: float | None = None, *, held_out: bool = False) -> list[str]:
    """The first whole documents of `kind` that reach `megabytes` of UTF-8, or all that there are.

    The held-out corpus is for confirming a figure: never tune on it.
    """
    if kind not in KINDS:
        raise ValueError(f"No corpus of kind {kind!r}: choose from {', '.join(KINDS)}.")
    texts = (folder(held_out) / f"{kind}.txt").read_bytes().split(b"\0")
    return [text.decode() for text in (texts if megabytes is None else _first(texts, megabytes))]


def folder(held_out: bool = False) -> Path:
    """Where a corpus is kept, building it if need be."""
    if held_out:
        return cached("corpus-held-out", partial(_build, corpus_sources.HELD_OUT))
    return cached("corpus", partial(_build, corpus_sources.MAIN))


def fingerprint(held_out: bool = False) -> str:
    """A short hash of a corpus, which differs where a pinned package could not be had."""
    digest = hashlib.sha256()
    for kind in KINDS:
        digest.update((folder(held_out) / f"{kind}.txt").read_bytes())
    return digest.hexdigest()[:12]


def _first(texts: list[bytes], megabytes: float) -> list[bytes]:
    byte_count = 0
    for index, text in enumerate(texts):
        if byte_count >= megabytes * MEGABYTE:
            return texts[:index]
        byte_count += len(text)
    return texts


def _build(source: corpus_sources.Source, destination: Path) -> None:
    print("Building a benchmark corpus from Debian packages, once.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        root = unpack(source.packages, Path(scratch))
        for kind in KINDS:
            texts = _shuffled(source.readers[kind](root))
            if not texts:
                raise SetupError(f"This release's packages hold no text for the {kind} corpus.")
            (destination / f"{kind}.txt").write_bytes(b"\0".join(texts))


def _shuffled(texts: Iterable[str]) -> list[bytes]:
    distinct = {text.encode() for text in texts if len(text) > 100 and "\0" not in text}
    return sorted(distinct, key=lambda text: hashlib.sha256(text).digest())


if __name__ == "__main__":
    try:
        print(folder(), folder(held_out=True), sep="\n")
    except SetupError as error:
        sys.exit(str(error))
