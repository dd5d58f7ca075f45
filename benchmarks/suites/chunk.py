"""A long text in chunks, against one encode and against slices of ids. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import budgeting, encoding
from devkit import corpus


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        text, baseline = b"".join(workload.texts(kind)), f"{kind}, encode"
        yield Row(baseline, InWorker(partial(encoding.first_pass, [text], "list")))
        for max_tokens, overlap in ((512, 0), (512, 64)):
            measure = InWorker(partial(budgeting.chunk, text, max_tokens, overlap))
            yield Row(f"{kind}, {max_tokens} tokens, overlap {overlap}", measure, baseline=baseline)
