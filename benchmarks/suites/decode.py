"""Lists of ids back to text, one call for each document. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import encoding
from devkit import corpus
from devkit.peers import SPLINTR_BUNDLED


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        measure = InWorker(partial(encoding.decode, workload.texts(kind)))
        yield Row(kind, measure, variants=(SPLINTR_BUNDLED,), drop_slow="at once")
