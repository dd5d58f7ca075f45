"""One batch of all the lines of the source code, with the collector on. Two cores, wall time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import encoding


def rows(workload: Workload) -> Iterator[Row]:
    lines = [line for text in workload.texts("code") for line in text.splitlines() if line.strip()]
    yield Row(
        "list",
        InWorker(partial(encoding.collected_batch, lines), core_count=2),
        reference=InWorker(partial(encoding.untimed, lines)),
        drop_slow="after a round",
    )
