"""A first pass with omnitok on its `python` backend, with no Rust. One core, CPU time."""

import os
from collections.abc import Iterator
from functools import partial
from unittest import mock

from benchmarks import corpus, timings
from benchmarks.libraries import Library
from benchmarks.models import Model
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        timing = partial(timings.first_pass, workload.texts(kind), "count")
        yield Row(f"count, {kind}", partial(_without_rust, InWorker(timing)))


def _without_rust(
    measure: InWorker, library: Library, model: Model, timeout: float
) -> timings.Sample:
    with mock.patch.dict(os.environ, OMNITOK_BACKEND="python"):
        return measure(library, model, timeout)
