"""`omnitok count` on a tree of 5,000 source files, against a script. Two cores, wall time.

Each is a whole process, with the files cached. The script has the easier job: it reads no ignore
rules and checks no encodings. It is timed with one call for each file, as most people write it,
and with one batch on both cores.
"""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.processes import run_python
from benchmarks.rows import Row, Sample, Turn, Workload
from devkit import corpus
from devkit.cache import cached
from devkit.peers import OMNITOK

_FILE_COUNT = 5_000
_FILES_PER_FOLDER = 12

_SCRIPT = """
import sys
from pathlib import Path
from devkit import adapters
tokenizer = adapters.load(*sys.argv[2:])
texts = (path.read_text("utf-8") for path in Path(sys.argv[1]).rglob("*.src"))
print(sum({counts}), "total")
"""
_COUNTS = {
    "a call for each file": "map(tokenizer.count, texts)",
    "one batch": "tokenizer.count_batch(list(texts))",
}

# As many rules as a large project has.
_IGNORED = [
    ".gitignore",
    *(rule for n in range(25) for rule in (f"*.ext{n}", f"cache{n}/", f"/out{n}", f"doc/{n}/*.x")),
    "!keep.ext0",
]


def source_tree() -> Path:
    """The tree, which is made on first use."""
    return cached(f"tree-{corpus.fingerprint()}", _plant)


def rows(workload: Workload) -> Iterator[Row]:
    tree = source_tree()
    for label, counts in _COUNTS.items():
        yield Row(f"script with {label}", partial(_count, tree, counts))


def _plant(root: Path) -> None:
    texts = corpus.documents("code")
    subprocess.run(["git", "init", "--quiet", root], check=True)
    (root / ".gitignore").write_text("\n".join(_IGNORED))
    for index in range(_FILE_COUNT):
        package, module = divmod(index // _FILES_PER_FOLDER, 20)
        folder = root / f"package{package}" / f"module{module}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{index}.src").write_bytes(texts[index % len(texts)].encode())


def _count(tree: Path, counts: str, turn: Turn) -> Sample:
    library, model = turn.library, turn.model
    if library == OMNITOK:
        arguments = ["-m", "omnitok", "count", "--no-parse-special", "-m", model.source, str(tree)]
    else:
        script = _SCRIPT.format(counts=counts)
        loaded = [library.module, model.source, model.file_for(library)]
        arguments = ["-c", script, str(tree), *loaded]
    if turn.check:
        run_python(turn, arguments, core_count=2)  # fills the caches on disk
    started, line = run_python(turn, arguments, core_count=2)
    return Sample({"ms": (time.monotonic() - started) * 1e3}, digest=line)
