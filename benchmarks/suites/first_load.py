"""Process start to first count, for a file that was never loaded before. One core, wall time."""

from collections.abc import Iterator

from benchmarks.rows import Row, Sample, Turn, Workload
from benchmarks.suites import startup

MODELS = ("smollm2", "llama3", "gemma", "xlm-r")

_EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["OMNITOK_CACHE_DIR"] = os.environ["XDG_CACHE_HOME"] = cache.name
"""


def rows(workload: Workload) -> Iterator[Row]:
    if not workload.held_out:  # no corpus is read
        yield Row("first count", _start, drop_slow="after a round")


def _start(turn: Turn) -> Sample:
    return startup.start(turn, _EMPTY_CACHE)
