"""The timed loop of the `stream-decode` suite."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.timings import Timed
from devkit.adapters import BaseAdapter

Push = Callable[[int], str | None]


def stream_decode(texts: list[bytes], tokenizer: BaseAdapter) -> Timed:
    """The mean CPU time of a token, with a new decoder for each text."""
    rows = [tokenizer.encode(text.decode().replace("\ufffd", "")) for text in texts]
    decoded, seconds = [], 0.0
    for ids in rows:
        start = time.process_time()
        push = _decoder(tokenizer)
        parts = [push(id) for id in ids]
        seconds += time.process_time() - start
        decoded.append("".join(filter(None, parts)).encode())
    return Timed({"µs": seconds / sum(map(len, rows)) * 1e6}, decoded)


def _decoder(tokenizer: BaseAdapter) -> Push:
    if tokenizer.library == "omnitok":
        return tokenizer.tokenizer.stream_decoder().push
    if tokenizer.library == "tokenizers":
        from tokenizers.decoders import DecodeStream

        return partial(DecodeStream(skip_special_tokens=False).step, tokenizer.tokenizer)
    return partial(_push_by_hand, tokenizer, [])


def _push_by_hand(tokenizer: BaseAdapter, waiting: list[int], id: int) -> str | None:
    """What users write where a library has no stream decoder."""
    waiting.append(id)
    text = tokenizer.decode(waiting)
    if text.endswith("\ufffd"):
        return None
    waiting.clear()
    return text
