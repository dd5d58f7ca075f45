"""Each token's offsets in a first pass, against omnitok's own `encode`. One core, CPU time."""

from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Sample, Turn, Workload
from benchmarks.timings import encoding
from devkit import corpus
from devkit.peers import OMNITOK_ENCODING

MODELS = ("o200k_base", "bert", "xlm-r")


def rows(workload: Workload) -> Iterator[Row]:
    for kind in corpus.KINDS:
        texts = workload.texts(kind)
        yield Row(
            kind,
            partial(_measure, texts),
            reference=InWorker(partial(encoding.untimed, texts)),
            variants=(OMNITOK_ENCODING,),
            has_peers=False,
        )


def _measure(texts: list[bytes], turn: Turn) -> Sample:
    output = "list" if turn.library == OMNITOK_ENCODING else "offsets"
    return InWorker(partial(encoding.first_pass, texts, output))(turn)
