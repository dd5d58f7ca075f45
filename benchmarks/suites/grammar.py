"""A JSON schema's mask for one token. The reference is bare llguidance on its vocabulary."""

import json
from collections.abc import Iterator
from functools import partial

from benchmarks.errors import ProcessError
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Sample, Turn, Workload
from devkit import corpus
from devkit.peers import OMNITOK

_RECORD_COUNT = 200


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        lines = b"\n".join(workload.texts(kind, 0.1)).decode().splitlines()
        excerpts = [line[:60] for line in lines if line.strip() and line.isprintable()]
        records = [
            {"line": number, "verdict": "keep", "excerpt": excerpt}
            for number, excerpt in enumerate(excerpts[:_RECORD_COUNT])
        ]
        yield Row(kind, partial(_measure, json.dumps(records, ensure_ascii=False)))


def _measure(document: str, turn: Turn) -> Sample:
    from benchmarks.timings import masks  # the other suites run without llguidance

    if turn.library == OMNITOK:
        timing = partial(masks.through_omnitok, document)
    elif turn.library == turn.model.references[0]:
        timing = partial(masks.bare, document, turn.model.source)
    else:
        raise ProcessError("no masks", "it has no part in this suite")
    # Both run in omnitok's environment, and so on the same llguidance.
    return InWorker(timing)(turn._replace(library=OMNITOK))
