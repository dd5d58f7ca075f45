"""One unbroken megabyte to a list, the worst case for merging. One core, CPU time."""

import random
import string
from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import encoding
from devkit import corpus
from devkit.peers import SPLINTR_BUNDLED


def rows(workload: Workload) -> Iterator[Row]:
    if workload.held_out:  # no corpus is read
        return
    byte_count = round(min(workload.megabytes, 1) * corpus.MEGABYTE)
    letters = random.Random(0).choices(string.ascii_lowercase, k=byte_count)
    runs = {
        "a letter": "a" * byte_count,
        "a space": " " * byte_count,
        "a Han character": "中" * (byte_count // 3),
        "random letters": "".join(letters),
    }
    for label, text in runs.items():
        measure = InWorker(partial(encoding.first_pass, [text.encode()], "list"))
        yield Row(label, measure, variants=(SPLINTR_BUNDLED,), drop_slow="at once")
