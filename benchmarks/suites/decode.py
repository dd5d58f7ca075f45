"""Lists of ids back to text, one call for each document. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks import corpus, timings
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        yield Row(kind, InWorker(partial(timings.decode, workload.texts(kind))))
