"""Each method of the tiktoken drop-in against tiktoken's: `python -m benchmarks.drop_in`.

The two take turns in one process. Each round has its own text, which neither has seen, and a ratio
is the median over the rounds. Loading and first calls are timed once, as one row.
"""

import gc
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import tiktoken as theirs

from devkit import corpus, fixtures
from omnitok.compat import tiktoken as ours

NAME = "o200k_base"
ROUNDS = 7


def cases(texts: Iterator[str]) -> Iterator[tuple[str, list[Any]]]:
    """A label that starts with a method's name, and an argument for each call of it."""
    reference = theirs.get_encoding(NAME)

    def take(size: int, count: int) -> list[str]:
        text = ""
        while len(text) < size * count:
            text += next(texts)
        return [text[at * size : (at + 1) * size] for at in range(count)]

    for size, count in [(12, 3000), (50, 2000), (20_000, 3)]:
        for method in ("encode", "encode_ordinary", "encode_to_numpy"):
            yield f"{method} of {size} characters", take(size, count)
        # Encoding these by the reference shows the drop-in nothing.
        rows = [reference.encode_ordinary(text) for text in take(size, count)]
        for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
            yield f"{method} of {size} characters", rows
    for method in ("encode_batch", "encode_ordinary_batch"):
        yield method, [take(500, 100)]
    for method in ("decode_batch", "decode_bytes_batch"):
        yield method, [[reference.encode_ordinary(text) for text in take(500, 100)]]
    yield "encode_with_unstable", [text.rstrip() for text in take(50, 6)]
    ids = rows[0]
    yield "decode_single_token_bytes", ids
    yield "is_special_token", ids
    yield "encode_single_token", reference.decode_tokens_bytes(ids)
    yield "encode_single_token of no token", take(40, 1000)
    yield "token_byte_values", [None]


def seconds(call: Callable[..., object], arguments: list[Any]) -> float:
    start = time.process_time()
    for argument in arguments:
        try:
            call() if argument is None else call(argument)
        except KeyError:
            continue
    return (time.process_time() - start) / len(arguments)


def start(library: Any) -> None:
    """The drop-in builds some tables on first use, where tiktoken builds them as it loads."""
    encoding = library.get_encoding(NAME)
    encoding.decode_single_token_bytes(encoding.encode_single_token("a"))
    encoding.token_byte_values()


def construct(library: Any) -> None:
    base = theirs.get_encoding(NAME)
    ranks = base._mergeable_ranks
    library.Encoding("copy", pat_str=base._pat_str, mergeable_ranks=ranks, special_tokens={})


def main() -> None:
    fixtures.seed_tiktoken()
    gc.disable()
    times = {"get_encoding and first calls": [[seconds(start, [each]) for each in (ours, theirs)]]}
    texts = (text for text in corpus.documents("prose") if "<|" not in text)
    for _ in range(ROUNDS):
        for label, arguments in cases(texts):
            calls = (getattr(each.get_encoding(NAME), label.split()[0]) for each in (ours, theirs))
            times.setdefault(label, []).append([seconds(call, arguments) for call in calls])
    times["Encoding(...)"] = [[seconds(construct, [each]) for each in (ours, theirs)]]
    print(f"{'':44}{'drop-in µs':>12}{'tiktoken µs':>13}{'speed':>8}")
    for label, pairs in times.items():
        mine, other = (statistics.median(side) * 1e6 for side in zip(*pairs, strict=True))
        ratio = statistics.median(other / mine for mine, other in pairs)
        print(f"{label:44}{mine:12.2f}{other:13.2f}{ratio:7.2f}×")


if __name__ == "__main__":
    main()
