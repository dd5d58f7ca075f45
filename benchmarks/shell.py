"""`omnitok count` against another version of it: `python -m benchmarks.shell OTHER_PYTHON`.

Each is a whole process, with the files cached. The two take turns, and the result is the median of
the ratios of their wall times.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.suites.repository import source_tree

_ROUNDS = 31


def _run(python: str, path: Path) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.check_output([python, "-m", "omnitok", "count", path], cwd=path.parent)
    return (time.perf_counter() - start) * 1e3, output


def main(other: str) -> None:
    tree = source_tree()
    for label, path in [("one small file", tree / ".gitignore"), ("5,000 files", tree)]:
        if _run(sys.executable, path)[1] != _run(other, path)[1]:
            raise SystemExit(f"The two versions print different counts for {label}.")
        pairs = [(_run(sys.executable, path)[0], _run(other, path)[0]) for _ in range(_ROUNDS)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        ratio = statistics.median(a / b for a, b in pairs)
        print(f"{label}: {ours:.1f} ms against {theirs:.1f} ms, {ratio:.2f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
