"""Calls on 50 bytes of prose, no two alike. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import encoding
from devkit.peers import SPLINTR_BUNDLED

_BYTE_COUNT = 50


def rows(workload: Workload) -> Iterator[Row]:
    prose = b"".join(workload.texts("prose", min(workload.megabytes, 2)))
    starts = range(0, len(prose) - _BYTE_COUNT, _BYTE_COUNT)
    slices = (prose[start : start + _BYTE_COUNT] for start in starts)
    # A slice that is not ASCII may have cut a character in two.
    texts = list(dict.fromkeys(text for text in slices if text.isascii()))
    for output in encoding.OUTPUTS:
        measure = InWorker(partial(encoding.per_call, texts, output))
        yield Row(output, measure, variants=(SPLINTR_BUNDLED,), drop_slow="at once")
