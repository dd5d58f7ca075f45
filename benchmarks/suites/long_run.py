"""One unbroken megabyte to a list, the worst case for merging. One core, CPU time."""

import random
import string
from collections.abc import Iterator
from functools import partial

from benchmarks import corpus, timings
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload


def rows(workload: Workload) -> Iterator[Row]:
    byte_count = round(min(workload.megabytes, 1) * corpus.MEGABYTE)
    letters = random.Random(int(workload.held_out)).choices(string.ascii_lowercase, k=byte_count)
    runs = {
        "a letter": "a" * byte_count,
        "a space": " " * byte_count,
        "a Han character": "中" * (byte_count // 3),
        "random letters": "".join(letters),
    }
    for label, text in runs.items():
        yield Row(label, InWorker(partial(timings.first_pass, [text.encode()], "list")))
