"""A batch of source files, and one long text, on one core and then on two. Wall time."""

import os
from collections.abc import Iterator
from functools import partial

from benchmarks import corpus, timings
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload

_LONG_TEXT_MEGABYTES = 50
"""In a default run. It scales with --megabytes."""


def rows(workload: Workload) -> Iterator[Row]:
    texts, text = workload.texts("code"), _long_text(workload)
    size = f"{len(text) / corpus.MEGABYTE:.3g} MB"
    for output in timings.OUTPUTS:
        yield from _on_one_and_two(f"{output}, batch", partial(timings.batch, texts, output))
        yield from _on_one_and_two(f"{output}, {size}", partial(timings.long_text, text, output))


def _on_one_and_two(label: str, timing: timings.Timing) -> Iterator[Row]:
    one_core = Row(f"{label}, 1 core", InWorker(timing))
    yield one_core
    if len(os.sched_getaffinity(0)) >= 2:
        yield Row(f"{label}, 2 cores", InWorker(timing, core_count=2), baseline=one_core.label)


def _long_text(workload: Workload) -> bytes:
    """Code, and then prose where the code runs out, so that no document is repeated."""
    megabytes = _LONG_TEXT_MEGABYTES * workload.megabytes / corpus.TUNING_MEGABYTES
    code = b"".join(workload.texts("code", megabytes))
    return code + b"".join(workload.texts("prose", megabytes - len(code) / corpus.MEGABYTE))
