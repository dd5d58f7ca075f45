"""The timed loops of the `truncate` and `chunk` suites.

A peer encodes, slices the ids and decodes them, which need not give text that fits. So ours is
checked here, and the outputs are only what the two ways must share.
"""

import time

from benchmarks.timings import Timed
from devkit.adapters import BaseAdapter

_SHARED_CHARS = 100


def truncate(data: bytes, max_tokens: int, tokenizer: BaseAdapter) -> Timed:
    """The CPU time of one call."""
    text = data.decode()
    tokenizer.decode(tokenizer.encode("Load what a first call loads."))
    start = time.process_time()
    if tokenizer.library == "omnitok":
        kept = tokenizer.tokenizer.truncate(text, max_tokens)
    else:
        kept = tokenizer.decode(tokenizer.encode(text)[:max_tokens])
    seconds = time.process_time() - start
    if (
        tokenizer.library == "omnitok"
        and not 0.99 * max_tokens <= tokenizer.count(kept) <= max_tokens
    ):
        raise ValueError("the result does not fill the budget")
    return Timed({"µs": seconds * 1e6}, [tokenizer.encode(kept[:_SHARED_CHARS])])


def chunk(data: bytes, max_tokens: int, overlap: int, tokenizer: BaseAdapter) -> Timed:
    """One call, in CPU time."""
    text = data.decode()
    tokenizer.decode(tokenizer.encode("Load what a first call loads."))
    start = time.process_time()
    if tokenizer.library == "omnitok":
        chunks = tokenizer.tokenizer.chunk(text, max_tokens, overlap=overlap)
    else:
        ids, chunks = tokenizer.encode(text), []
        for at in range(0, len(ids), max_tokens - overlap):
            tokenizer.decode(ids[at : at + max_tokens])
    seconds = time.process_time() - start
    if any(tokenizer.count(part.text) > max_tokens for part in chunks):
        raise ValueError("a chunk is over the budget")
    return Timed({"MB/s": len(data) / 1e6 / seconds}, [[tokenizer.count(text)]])
