"""Run a library in a fresh Python process, pinned to its cores. All get the same conditions."""

import json
import os
import pickle
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.libraries import Library, interpreter
from benchmarks.models import Model
from benchmarks.timings import Sample, Timing

_REPOSITORY = Path(__file__).resolve().parents[1]


class ProcessError(RuntimeError):
    """A process gave no result. `outcome` says how in a word or two, for a table's cell."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome


@dataclass(frozen=True)
class InWorker:
    """Measure a row by running `timing` in a worker."""

    timing: Timing
    core_count: int = 1

    def __call__(self, library: Library, model: Model, timeout: float) -> Sample:
        job = pickle.dumps((library.module, model.source, model.file_for(library), self.timing))
        arguments = ["-m", "benchmarks.worker"]
        _, line = run_python(library, arguments, timeout, stdin=job, core_count=self.core_count)
        return Sample(*json.loads(line))


def run_python(
    library: Library,
    arguments: list[str],
    timeout: float,
    *,
    stdin: bytes = b"",
    core_count: int = 1,
) -> tuple[float, str]:
    """Return the `time.monotonic()` at which the process was started, and its last line."""
    command = [str(interpreter()), *arguments]
    # Settings such as PYTHONDONTWRITEBYTECODE would change what is measured.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    variables["PYTHONPATH"] = os.pathsep.join(library.import_path())
    with _pinned(core_count):
        started = time.monotonic()
        try:
            done = subprocess.run(
                command,
                input=stdin,
                capture_output=True,
                cwd=_REPOSITORY,
                env=variables,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise ProcessError("timed out", f"not done after {timeout:g} s") from None
    if done.returncode < 0:
        raise ProcessError("crashed", signal.strsignal(-done.returncode) or "killed")
    if done.returncode > 0:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ProcessError("crashed", complaint[:200])
    return started, done.stdout.decode().splitlines()[-1]


@contextmanager
def _pinned(core_count: int) -> Iterator[None]:
    """Pin this process, so that a child is pinned from its first instruction."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-core_count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
