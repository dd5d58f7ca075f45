"""A batch of source files, and one long text. Two cores, wall time."""

from collections.abc import Iterator
from functools import partial

from benchmarks import machine
from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import Timing, encoding
from devkit import corpus
from devkit.peers import OMNITOK_ON_ONE_CORE

_LONG_TEXT_MEGABYTES = 50
"""In a default run. It scales with --megabytes."""


def rows(workload: Workload) -> Iterator[Row]:
    if machine.core_count() < 2:
        return
    megabytes = _LONG_TEXT_MEGABYTES * workload.megabytes / corpus.DEFAULT_MEGABYTES
    texts, text = workload.texts("code"), _long_text(workload, megabytes)
    for output in encoding.OUTPUTS:
        yield _row(f"{output}, batch", partial(encoding.batch, texts, output), texts)
        yield _row(
            f"{output}, {megabytes:.3g} MB", partial(encoding.long_text, text, output), [text]
        )


def _row(label: str, timing: Timing, texts: list[bytes]) -> Row:
    return Row(
        label,
        InWorker(timing, core_count=2),
        reference=InWorker(partial(encoding.untimed, texts)),
        variants=(OMNITOK_ON_ONE_CORE,),
        drop_slow="after a round",
    )


def _long_text(workload: Workload, megabytes: float) -> bytes:
    """Code, and then the next kind where one runs out, so that no document is repeated."""
    text = b""
    for kind in corpus.KINDS:
        text += b"".join(workload.texts(kind, megabytes - len(text) / corpus.MEGABYTE))
    return text
