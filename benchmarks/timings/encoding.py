"""Counting, encoding and decoding.

Lists are dropped as they come, as most programs drop them; keeping millions of ids would time the
allocator. So the outputs are the lengths from the timed pass, and the ids from an untimed one.
"""

import gc
import time
from array import array
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from benchmarks.timings import Timed
from devkit.adapters import BaseAdapter

Output = Literal["count", "list", "offsets"]
OUTPUTS: tuple[Output, ...] = ("count", "list")


def untimed(texts: list[bytes], tokenizer: BaseAdapter) -> Timed:
    """The outputs of every loop here but `decode`, from a single pass. References are slow."""
    rows = tokenizer.encode_batch(_fresh(texts))
    return Timed({}, [[len(ids) for ids in rows], *rows])


def first_pass(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Timed:
    """One call for each text, in CPU time."""
    strings = _fresh(texts)
    start = time.process_time()
    if output == "count":
        lengths = [tokenizer.count(string) for string in strings]
    elif output == "offsets":
        lengths = [len(tokenizer.offsets(string)) for string in strings]
    else:
        lengths = [len(tokenizer.encode(string)) for string in strings]
    seconds = time.process_time() - start
    return Timed(_throughput(texts, seconds), chain([lengths], map(tokenizer.encode, strings)))


def two_passes(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Timed:
    """A first pass, and the same again once the tokenizer has seen every text."""
    first, second = first_pass(texts, output, tokenizer), first_pass(texts, output, tokenizer)
    return Timed(first.figures | {"warm MB/s": second.figures["MB/s"]}, first.outputs)


def per_call(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Timed:
    """The mean CPU time of a call in a first pass."""
    figures, outputs = first_pass(texts, output, tokenizer)
    return Timed({"µs": sum(map(len, texts)) / len(texts) / figures["MB/s"]}, outputs)


def decode(texts: list[bytes], tokenizer: BaseAdapter) -> Timed:
    """One call for the ids of each text, in CPU time."""
    # The array gives every library new int objects, whether or not its own lists share them.
    rows = [array("I", tokenizer.encode(text)).tolist() for text in _fresh(texts)]
    tokenizer.decode(tokenizer.encode("Load what a first call loads."))
    start = time.process_time()
    lengths = [len(tokenizer.decode(ids)) for ids in rows]
    seconds = time.process_time() - start
    decoded = (tokenizer.decode(ids).encode() for ids in rows)
    return Timed(_throughput(texts, seconds), chain([lengths], rows, decoded))


def batch(texts: list[bytes], output: Output, tokenizer: BaseAdapter) -> Timed:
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
    rows = chain.from_iterable(map(tokenizer.encode_batch, [strings]))
    return Timed(_throughput(texts, seconds), chain([lengths], rows))


def collected_batch(texts: list[bytes], tokenizer: BaseAdapter) -> Timed:
    """Like `batch`, with Python's cycle collector on, since so many lists keep it busy."""
    gc.freeze()
    gc.enable()
    return batch(texts, "list", tokenizer)


def long_text(text: bytes, output: Output, tokenizer: BaseAdapter) -> Timed:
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
    outputs = chain([[length]], map(tokenizer.encode_long, [string]))
    return Timed(_throughput([text], seconds), outputs)


def _fresh(texts: Iterable[bytes]) -> list[str]:
    return [text.decode() for text in texts]


def _throughput(texts: list[bytes], seconds: float) -> dict[str, float]:
    return {"MB/s": sum(map(len, texts)) / 1e6 / seconds}
