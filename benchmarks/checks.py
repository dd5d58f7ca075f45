"""Checks the outputs of each version of a library once for a job, and keeps the result.

A check is named by the library's version and adapter, the model, the processor, and the job with
all of its text. After changing what a timed loop outputs, remove the cache's `checks` folder.
"""

import hashlib
import json
import pickle
from pathlib import Path

from benchmarks import machine
from benchmarks.errors import ProcessError
from benchmarks.rows import Measure, Sample, Turn
from devkit.cache import cached
from devkit.fixtures import ROOT


def check(measure: Measure, turn: Turn) -> tuple[Sample, bool]:
    """A sample with a digest, and whether it was taken just now. Failures are kept too."""
    is_new = False

    def take(folder: Path) -> None:
        nonlocal is_new
        is_new = True
        try:
            answer = {"sample": measure(turn)}
        except ProcessError as error:
            answer = {"error": [error.outcome, str(error)]}
        (folder / "answer.json").write_text(json.dumps(answer))

    folder = cached(f"checks/{turn.library.name}-{_fingerprint(measure, turn)}", take)
    answer = json.loads((folder / "answer.json").read_text())
    if "error" in answer:
        raise ProcessError(*answer["error"])
    return Sample(*answer["sample"]), is_new


def _fingerprint(measure: Measure, turn: Turn) -> str:
    library, model = turn.library, turn.model
    adapter = ROOT / f"devkit/adapters/{library.module}.py"
    setting = [library.version(), adapter.read_text(), turn.cpu_seconds, machine.processor()]
    digest = hashlib.sha256(json.dumps([*setting, model.name, model.fingerprint]).encode())
    digest.update(pickle.dumps(measure))
    return digest.hexdigest()[:24]
