"""Text that the process has never seen, one call for each document. One core, CPU time.

OpenAI's encodings then get the same documents again, warm, which measures caches.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.models import ENCODINGS, NAMES
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import encoding
from devkit import corpus

MODELS = NAMES


def rows(workload: Workload) -> Iterator[Row]:
    timing = encoding.two_passes if workload.model.name in ENCODINGS else encoding.first_pass
    for output in encoding.OUTPUTS:
        for kind in corpus.KINDS:
            texts = workload.texts(kind)
            is_charted = workload.is_charted and output == "list"
            yield Row(
                f"{output}, {kind}",
                InWorker(partial(timing, texts, output)),
                reference=InWorker(partial(encoding.untimed, texts)),
                drop_slow="never" if is_charted else "at once",
            )
