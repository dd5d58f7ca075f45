"""Process start to first count, interpreter included, files cached. One core, wall time."""

from collections.abc import Iterator

from benchmarks.models import NAMES
from benchmarks.processes import run_python
from benchmarks.rows import Row, Sample, Turn, Workload
from devkit.peers import SPLINTR_BUNDLED

MODELS = NAMES

# The process reads the clock itself, so that its exit is not timed. It reports VmHWM, which starts
# from nothing at exec, whereas ru_maxrss starts from the size of the parent.
_SCRIPT = """
import sys, time
from devkit import adapters
tokenizer = adapters.load(*sys.argv[1:])
count = tokenizer.count("Hello, world! How many tokens is this?")
counted = time.monotonic()
with open("/proc/self/status") as status:
    peak_kib = status.read().split("VmHWM:")[1].split()[0]
print(counted, peak_kib, count, tokenizer.encode("Prêt? 就绪, готово: 12345 x_y();"))
"""


def rows(workload: Workload) -> Iterator[Row]:
    if not workload.held_out:  # no corpus is read
        drop_slow = "never" if workload.is_charted else "after a round"
        yield Row("first count", start, variants=(SPLINTR_BUNDLED,), drop_slow=drop_slow)


def start(turn: Turn, preamble: str = "") -> Sample:
    library, model = turn.library, turn.model
    arguments = ["-c", preamble + _SCRIPT, library.module, model.source, model.file_for(library)]
    if turn.check:
        run_python(turn, arguments)  # writes bytecode, and fills the caches on disk
    started, line = run_python(turn, arguments)
    counted, peak_kib, outputs = line.split(maxsplit=2)
    figures = {"ms": (float(counted) - started) * 1e3, "peak MB": int(peak_kib) * 1024 / 1e6}
    return Sample(figures, digest=outputs)
