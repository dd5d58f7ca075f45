"""The timed loops. They run in a worker, where only the standard library can be relied on.

Texts arrive as bytes and are decoded anew for each pass. CPython keeps the UTF-8 form of a `str`
once a library has asked for it, so a reused string would be cheaper than a user's.

Results are dropped as they come, as most programs drop them; keeping millions of ids would time
the allocator. So a digest covers the lengths from the timed pass, and the ids from an untimed one.
"""

import hashlib
import time
from array import array
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from benchmarks.adapters import BaseAdapter

Output = Literal["count", "list"]
OUTPUTS: tuple[Output, ...] = ("count", "list")


class Sample(NamedTuple):
    """One measurement."""

    figures: dict[str, float]
    """By unit. More is better for a rate, such as "MB/s", and less for anything else."""
    digest: str
    """Of the results. Libraries agree when their digests are equal."""


Timing = Callable[[BaseAdapter], Sample]


def first_pass(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Sample:
    """One call for each text, in CPU time."""
    seconds, digest = _call_for_each(texts, output, tokenizer)
    return Sample(_throughput(texts, seconds), digest)


def second_pass(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Sample:
    """The same, once the tokenizer has seen every text."""
    for text in _fresh(texts):
        tokenizer.encode(text)
    return first_pass(texts, output, tokenizer)


def per_call(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Sample:
    """The mean CPU time of a call."""
    seconds, digest = _call_for_each(texts, output, tokenizer)
    return Sample({"µs": seconds / len(texts) * 1e6}, digest)


def decode(texts: list[bytes], tokenizer: BaseAdapter) -> Sample:
    """One call for the ids of each text, in CPU time."""
    # The array gives every library new int objects, whether or not its own lists share them.
    rows = [array("I", tokenizer.encode(text)).tolist() for text in _fresh(texts)]
    start = time.process_time()
    lengths = [len(tokenizer.decode(ids)) for ids in rows]
    seconds = time.process_time() - start
    decoded = (tokenizer.decode(ids).encode() for ids in rows)
    return Sample(_throughput(texts, seconds), _digest(lengths, *rows, *decoded))


def batch(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Sample:
    """One call for all the texts, in wall time."""

    def lengths_of(strings: list[str]) -> list[int]:
        if output == "count":
            return tokenizer.count_batch(strings)
        return [len(ids) for ids in tokenizer.encode_batch(strings)]

    lengths_of(["Start", "the threads."])
    strings = _fresh(texts)
    start = time.perf_counter()
    lengths = lengths_of(strings)
    seconds = time.perf_counter() - start
    return Sample(_throughput(texts, seconds), _digest(lengths, *tokenizer.encode_batch(strings)))


def long_text(text: bytes, output: Output, tokenizer: BaseAdapter) -> Sample:
    """One call for one text that is worth several cores, in wall time."""

    def length_of(string: str) -> int:
        if output == "count":
            return tokenizer.count_long(string)
        return len(tokenizer.encode_long(string))

    length_of("Start the threads.")
    string = text.decode()
    start = time.perf_counter()
    length = length_of(string)
    seconds = time.perf_counter() - start
    return Sample(_throughput([text], seconds), _digest([length], tokenizer.encode_long(string)))


def _call_for_each(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> tuple[float, str]:
    strings = _fresh(texts)
    start = time.process_time()
    if output == "count":
        lengths = [tokenizer.count(string) for string in strings]
    else:
        lengths = [len(tokenizer.encode(string)) for string in strings]
    seconds = time.process_time() - start
    return seconds, _digest(lengths, *map(tokenizer.encode, strings))


def _fresh(texts: Iterable[bytes]) -> list[str]:
    return [text.decode() for text in texts]


def _throughput(texts: list[bytes], seconds: float) -> dict[str, float]:
    return {"MB/s": sum(map(len, texts)) / 1e6 / seconds}


def _digest(*parts: list[int] | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else array("I", part))
    return digest.hexdigest()
