"""Text that the process has never seen, one call for each document. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks import corpus, timings
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload


def rows(workload: Workload) -> Iterator[Row]:
    for output in timings.OUTPUTS:
        for kind in corpus.KINDS:
            timing = partial(timings.first_pass, workload.texts(kind), output)
            yield Row(f"{output}, {kind}", InWorker(timing))
