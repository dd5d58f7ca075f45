"""Process start to result: load the model, read the prose from a file and encode it. One core."""

import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.processes import run_python
from benchmarks.rows import Row, Sample, Turn, Workload
from devkit.peers import SPLINTR_BUNDLED

MODELS = ("o200k_base", "llama3", "xlm-r")

_SCRIPT = """
import sys, time
from devkit import adapters
tokenizer = adapters.load(*sys.argv[2:])
with open(sys.argv[1], "rb") as file:
    texts = file.read().split(b"\\xff")
token_count = sum(len(tokenizer.encode(text.decode())) for text in texts)
print(time.monotonic(), token_count)
"""


def rows(workload: Workload) -> Iterator[Row]:
    measure = partial(_run, workload.texts("prose"))
    yield Row("encode prose", measure, variants=(SPLINTR_BUNDLED,), drop_slow="after a round")


def _run(texts: list[bytes], turn: Turn) -> Sample:
    library, model = turn.library, turn.model
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\xff".join(texts))  # UTF-8 never has this byte.
        file.flush()
        loaded = [library.module, model.source, model.file_for(library)]
        arguments = ["-c", _SCRIPT, file.name, *loaded]
        if turn.check:
            run_python(turn, arguments)  # Writes bytecode, and fills the caches on disk.
        started, line = run_python(turn, arguments)
    finished, token_count = line.split()
    return Sample({"ms": (float(finished) - started) * 1e3}, digest=token_count)
