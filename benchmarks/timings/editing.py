"""The timed loop of the `edit` suite."""

import random
import time

from benchmarks.timings import Timed
from devkit.adapters import BaseAdapter

_BATCH_COUNT = 4
_BATCH_EDITS = 500

Edit = tuple[int, int, str]


def edit(data: bytes, tokenizer: BaseAdapter, keys: str = "etaoin ,\n") -> Timed:
    """The mean CPU time from an edit at a random place to the new count.

    A peer has to count the whole text again, which takes the same time whatever the edit. So it
    counts once for each batch of edits, with warm caches, and is not charged for making the text.
    """
    text = data.decode()
    document = tokenizer.tokenizer.document(text) if tokenizer.library == "omnitok" else None
    if document is None:
        tokenizer.count(text)
    rng = random.Random(0)
    seconds, counts = 0.0, []
    for _ in range(_BATCH_COUNT):
        edits = _random_edits(rng, len(text), keys)
        text = _applied(edits, text)
        start = time.process_time()
        if document is None:
            count = tokenizer.count(text)
        else:
            for first, last, insert in edits:
                document.replace(first, last, insert)
                count = document.num_tokens
        seconds += (time.process_time() - start) / (1 if document is None else len(edits))
        counts.append(count)
    return Timed({"µs": seconds / _BATCH_COUNT * 1e6}, [counts])


def _random_edits(rng: random.Random, length: int, keys: str) -> list[Edit]:
    """Keys typed and characters deleted, as (start, end, text). None moves a later one."""
    starts = rng.sample(range(length), min(length, _BATCH_EDITS))
    inserts = (rng.choice([*keys, "", ""]) for _ in starts)
    pairs = zip(sorted(starts, reverse=True), inserts, strict=True)
    return [(start, start + (not insert), insert) for start, insert in pairs]


def _applied(edits: list[Edit], text: str) -> str:
    parts, done = [], 0
    for start, end, insert in reversed(edits):
        parts += [text[done:start], insert]
        done = end
    return "".join([*parts, text[done:]])
