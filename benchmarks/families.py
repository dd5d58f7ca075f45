"""Each family against our own o200k_base: `python -m benchmarks.families`.

The models take turns, as the libraries do in the suites. A ratio is the median of those within
each round. To check these models' ids and compare with the peers, give the suites `--models`.
"""

import argparse
import statistics
from functools import partial

from benchmarks import corpus, timings
from benchmarks.libraries import OMNITOK
from benchmarks.models import NAMES, Model
from benchmarks.processes import InWorker, run_python
from benchmarks.rows import Workload

_TIMEOUT = 120
_LOAD = """
import sys, time, omnitok
start = time.perf_counter()
omnitok.from_pretrained(sys.argv[1]).count("Hello, world!")
print((time.perf_counter() - start) * 1e3)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = range(parser.parse_args().rounds)
    models = [Model(name) for name in NAMES]
    cells = {model: [_second_load(model, rounds)] for model in models}
    for kind in corpus.KINDS:
        texts = Workload(corpus.TUNING_MEGABYTES, held_out=False).texts(kind)
        measure = InWorker(partial(timings.first_pass, texts, "count"))
        speeds = [
            [measure(OMNITOK, model, _TIMEOUT).figures["MB/s"] for model in models] for _ in rounds
        ]
        for index, model in enumerate(models):
            speed = statistics.median(turn[index] for turn in speeds)
            ratio = statistics.median(turn[index] / turn[0] for turn in speeds)
            cells[model].append(f"{speed:.0f} ({ratio:.0%})")

    print(f"| Model | Second load, ms | {' | '.join(f'{kind}, MB/s' for kind in corpus.KINDS)} |")
    print("|---|--:|--:|--:|--:|")
    for model, row in cells.items():
        print(f"| {model.label} | {' | '.join(row)} |")


def _second_load(model: Model, rounds: range) -> str:
    """From the call to the first count, in a new process, once the compiled cache is filled."""
    load = partial(run_python, OMNITOK, ["-c", _LOAD, model.source], _TIMEOUT)
    load()
    return f"{statistics.median(float(load()[1]) for _ in rounds):.1f}"


if __name__ == "__main__":
    main()
