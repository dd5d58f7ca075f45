"""Claude and Gemini beside gpt-4o: `python -m benchmarks.built_in`.

Each round starts a new process for each model in turn, on one thread. It reports the time from its
start to a first count, then the speed of counting code that it has not seen, then the median time
of an edit in 1 MB of prose. Figures are medians over the rounds, and so are the ratios to gpt-4o.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from statistics import median

from devkit import corpus
from devkit.built_in import claude_count

MODELS = ("gpt-4o", "claude-sonnet-4-5", "claude-sonnet-5", "gemini-2.5-pro")

_SCRIPT = """
import sys, time
import omnitok
tok = omnitok.from_pretrained(sys.argv[1])
tok.count("Hello, world! How many tokens is this?")
counted = time.monotonic()

import json, random, statistics
from devkit import corpus
held_out = sys.argv[2] == "True"
code = corpus.documents("code", corpus.DEFAULT_MEGABYTES, held_out=held_out)
megabytes = sum(len(text.encode()) for text in code) / 1e6
start = time.perf_counter()
for text in code:
    tok.count(text)
speed = megabytes / (time.perf_counter() - start)

prose = "".join(corpus.documents("prose", 1, held_out=held_out))[:1_000_000]
document, rng, edits = tok.document(prose), random.Random(0), []
for at in (rng.randrange(len(prose)) for _ in range(2000)):
    start = time.perf_counter()
    document.replace(at, at, "e")
    document.num_tokens
    edits.append(time.perf_counter() - start)
print(json.dumps([counted, speed, statistics.median(edits) * 1e6]))
"""


def _measure(model: str, held_out: bool) -> tuple[float, float, float]:
    environment = {**os.environ, "OMNITOK_THREADS": "1"}
    started = time.monotonic()
    output = subprocess.check_output(
        [sys.executable, "-c", _SCRIPT, model, str(held_out)], env=environment
    )
    counted, speed, edit = json.loads(output)
    return (counted - started) * 1e3, speed, edit


def _ctok_speed(held_out: bool) -> float:
    code = "".join(corpus.documents("code", 0.3, held_out=held_out))[:300_000]
    claude_count("claude-sonnet-5", "Loaded.")
    start = time.perf_counter()
    claude_count("claude-sonnet-5", code)
    return len(code.encode()) / 1e6 / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure Claude and Gemini beside gpt-4o.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--held-out", action="store_true", help="use the second corpus")
    arguments = parser.parse_args()
    # The first round only fills the caches on disk.
    _, *rounds = (
        {model: _measure(model, arguments.held_out) for model in MODELS}
        for _ in range(1 + arguments.rounds)
    )
    print("| Model | Start to first count, ms | First count of code, MB/s | Edit, µs |")
    print("|---|--:|--:|--:|")
    for model in MODELS:
        cells = [
            f"{median(r[model][at] for r in rounds):.1f} "
            f"({median(r[model][at] / r[MODELS[0]][at] for r in rounds):.2f}×)"
            for at in range(3)
        ]
        print(f"| {model} | {' | '.join(cells)} |")
    print(f"\nctok counts {_ctok_speed(arguments.held_out):.2f} MB/s of the same code.")


if __name__ == "__main__":
    main()
