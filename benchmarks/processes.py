"""Run a library in a fresh Python process, pinned to its cores. All get the same conditions."""

import json
import os
import pickle
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import ProcessError
from benchmarks.rows import Sample, Turn
from benchmarks.timings import Timing
from devkit.adapters import CANNOT_LOAD
from devkit.peers import Library, interpreter

_REPOSITORY = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class InWorker:
    """Measure a row by running `timing` in a worker."""

    timing: Timing
    core_count: int = 1

    def __call__(self, turn: Turn) -> Sample:
        library, model = turn.library, turn.model
        job = (library.module, model.source, model.file_for(library), self.timing, turn.check)
        arguments = ["-m", "benchmarks.worker"]
        _, line = run_python(turn, arguments, stdin=pickle.dumps(job), core_count=self.core_count)
        return Sample(*json.loads(line))


def run_python(
    turn: Turn, arguments: list[str], *, stdin: bytes = b"", core_count: int = 1
) -> tuple[float, str]:
    """Return the `time.monotonic()` at which the process was started, and its last line."""
    command, variables = [str(interpreter()), *arguments], _variables(turn.library)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with _pinned(1 if turn.library.on_one_core else core_count):
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=_REPOSITORY, env=variables, **pipes)
    with process, _limited(process, turn.cpu_seconds):
        output, complaints = process.communicate(stdin)
    if process.returncode == -signal.SIGALRM:
        raise ProcessError("timed out", f"not done after {turn.cpu_seconds} s of CPU time")
    if process.returncode < 0:
        raise ProcessError("crashed", signal.strsignal(-process.returncode) or "killed")
    if process.returncode > 0:
        complaint = complaints.decode(errors="replace").strip().rpartition("\n")[2][:200]
        outcome = "cannot load it" if process.returncode == CANNOT_LOAD else "failed"
        raise ProcessError(outcome, complaint)
    return started, output.decode().splitlines()[-1]


def _variables(library: Library) -> dict[str, str]:
    # Settings such as PYTHONDONTWRITEBYTECODE would change what is measured.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return variables | {"PYTHONPATH": os.pathsep.join(library.import_path())}


@contextmanager
def _limited(process: subprocess.Popen[bytes], cpu_seconds: int) -> Iterator[None]:
    """Limit CPU time rather than wall time, so that a busy machine disqualifies no peer.

    RLIMIT_CPU will not do: while it is set, the process's CPU clock moves only once a tick.
    """
    done = threading.Event()

    def watch() -> None:
        with suppress(FileNotFoundError, ProcessLookupError):
            while not done.wait(1):
                fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
                user_ticks, system_ticks = map(int, fields[11:13])
                if user_ticks + system_ticks > cpu_seconds * os.sysconf("SC_CLK_TCK"):
                    process.send_signal(signal.SIGALRM)

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def _pinned(core_count: int) -> Iterator[None]:
    """Pin this process, so that a child is pinned from its first instruction."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-core_count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
