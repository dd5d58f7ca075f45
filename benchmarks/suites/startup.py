"""Process start to first count, interpreter included, files cached. One core, wall time."""

from collections.abc import Iterator

from benchmarks.libraries import Library
from benchmarks.models import Model
from benchmarks.processes import run_python
from benchmarks.rows import Row, Workload
from benchmarks.timings import Sample

# The process reads the clock itself, so that its exit is not timed. It reports VmHWM, which starts
# from nothing at exec, whereas ru_maxrss starts from the size of the parent.
_SCRIPT = """
import sys, time
from benchmarks.adapters.{module} import Adapter
tokenizer = Adapter(*sys.argv[1:])
count = tokenizer.count("Hello, world! How many tokens is this?")
counted = time.monotonic()
with open("/proc/self/status") as status:
    peak_kib = status.read().split("VmHWM:")[1].split()[0]
print(count, counted, peak_kib)
"""


def rows(workload: Workload) -> Iterator[Row]:
    yield Row("first count", _start)


def _start(library: Library, model: Model, timeout: float) -> Sample:
    arguments = ["-c", _SCRIPT.format(module=library.module), model.source, model.file_for(library)]
    run_python(library, arguments, timeout)  # writes bytecode, and fills the caches on disk
    started, line = run_python(library, arguments, timeout)
    count, counted, peak_kib = line.split()
    figures = {"ms": (float(counted) - started) * 1e3, "peak MB": int(peak_kib) * 1024 / 1e6}
    return Sample(figures, digest=count)
