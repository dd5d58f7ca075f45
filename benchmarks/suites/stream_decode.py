"""Ids back to text one at a time, against `DecodeStream`. One core, CPU time for each token."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import streaming
from devkit import corpus


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        texts = workload.texts(kind, min(workload.megabytes, 1))
        yield Row(kind, InWorker(partial(streaming.stream_decode, texts)))
