"""A first pass with omnitok on its `python` backend, with no Rust. One core, CPU time."""

import os
from collections.abc import Iterator
from functools import partial
from unittest import mock

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Sample, Turn, Workload
from benchmarks.timings import encoding
from devkit import corpus


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        timing = partial(encoding.first_pass, workload.texts(kind), "count")
        yield Row(f"count, {kind}", partial(_without_rust, InWorker(timing)))


def _without_rust(measure: InWorker, turn: Turn) -> Sample:
    with mock.patch.dict(os.environ, OMNITOK_BACKEND="python"):
        return measure(turn)
