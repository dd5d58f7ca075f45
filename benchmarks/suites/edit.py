"""From one edit to the new count: omnitok's document against a recount. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import editing
from devkit import corpus


def rows(workload: Workload) -> Iterator[Row]:
    small = min(workload.megabytes, 1)
    for kind in ("code", "prose"):
        for megabytes in (small, 10 * small):
            whole = b"".join(workload.texts(kind, megabytes))
            text = whole[: round(megabytes * corpus.MEGABYTE)].decode(errors="ignore").encode()
            baseline = None if megabytes == small else f"{kind}, {small:g} MB"
            measure = InWorker(partial(editing.edit, text))
            yield Row(f"{kind}, {megabytes:g} MB", measure, baseline=baseline)
