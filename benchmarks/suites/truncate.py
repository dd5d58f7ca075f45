"""A long text cut to 1,000 tokens, against encode, slice and decode. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import budgeting
from devkit import corpus


def rows(workload: Workload) -> Iterator[Row]:
    megabytes = 10 * min(workload.megabytes, 1)
    for kind in corpus.KINDS:
        text = b"".join(workload.texts(kind, megabytes))
        label = f"{kind}, {len(text) / corpus.MEGABYTE:.2g} MB"
        yield Row(label, InWorker(partial(budgeting.truncate, text, 1000)))
