"""The speed of counting and trimming requests: `python -m benchmarks.requests`. It needs litellm.

Each round counts a new request of 100 messages and 20 tools, made of text that the process has not
seen, with omnitok and with litellm's `token_counter`. Then histories of 10,000 messages are counted
and trimmed, and new processes make their first two counts. Figures are medians over the rounds, and
so are the ratios.
"""

import importlib
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import omnitok
from devkit import corpus, fixtures, models

MODELS = ("gpt-4o", "claude-sonnet-4-5", "gemini-2.5-flash")
_ROUNDS, _TRIM_ROUNDS = 21, 5
_MESSAGE_CHARS, _DESCRIPTION_CHARS = 300, 80

#: It reads its requests with `eval`, since importing `json` would do some of a first count's work.
_FIRST_TWO = """
import omnitok, sys, time
tok = omnitok.from_pretrained(sys.argv[1])
for body in eval(sys.stdin.read()):
    start = time.perf_counter()
    tok.count_request(body)
    print(time.perf_counter() - start)
"""


class _Prose:
    """Gives out a corpus, each part of it once until it runs out."""

    def __init__(self) -> None:
        self._chars: Iterator[str] = itertools.cycle("".join(corpus.documents("prose", 4)))

    def take(self, char_count: int) -> str:
        return "".join(itertools.islice(self._chars, char_count))


def _body(prose: _Prose, message_count: int, tool_count: int) -> dict[str, Any]:
    def described(**schema: object) -> dict[str, object]:
        return {**schema, "description": prose.take(_DESCRIPTION_CHARS)}

    def tool(index: int) -> dict[str, object]:
        properties = {name: described(type="string") for name in ("path", "query", "mode")}
        parameters = {"type": "object", "properties": properties, "required": ["path"]}
        return {"type": "function", "function": described(name=f"f{index}", parameters=parameters)}

    roles = itertools.islice(itertools.cycle(["user", "assistant"]), message_count - 1)
    return {
        "messages": [
            {"role": it, "content": prose.take(_MESSAGE_CHARS)} for it in ("system", *roles)
        ],
        "tools": [tool(index) for index in range(tool_count)],
    }


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _against_litellm(prose: _Prose) -> None:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Importing it dials out otherwise.
    litellm = importlib.import_module("litellm")
    print("| 100 messages, 20 tools | omnitok, ms | litellm, ms | Ratio |\n|---|--:|--:|--:|")
    for model in MODELS:
        tok = omnitok.from_pretrained(model)
        # The first round loads what each library loads late.
        _, *rounds = (
            (
                _seconds(partial(tok.count_request, body)),
                _seconds(partial(litellm.token_counter, model=model, **body)),
            )
            for body in (_body(prose, 100, 20) for _ in range(1 + _ROUNDS))
        )
        ours, theirs = (median(times) * 1e3 for times in zip(*rounds, strict=True))
        print(f"| {model} | {ours:.2f} | {theirs:.2f} | {median(b / a for a, b in rounds):.1f}× |")


def _trimming(prose: _Prose) -> None:
    print(
        "\n| 10,000 messages | Count, ms | Trim to 10% | To 50% | To 95% |\n|---|--:|--:|--:|--:|"
    )
    body = _body(prose, 10_000, 0)
    for name in (*MODELS, models.SMOLLM2):
        tok = omnitok.from_pretrained(name if name in MODELS else models.hub(name))
        total = tok.count_request(body).total
        calls = [
            partial(tok.count_request, body),
            *(partial(tok.trim_request, body, int(total * share)) for share in (0.1, 0.5, 0.95)),
        ]
        rounds = [[_seconds(call) for call in calls] for _ in range(_TRIM_ROUNDS)]
        ratios = (f"{median(times[at] / times[0] for times in rounds):.1f}×" for at in (1, 2, 3))
        print(
            f"| {name} | {median(times[0] for times in rounds) * 1e3:.0f} | {' | '.join(ratios)} |"
        )


def _first_counts(prose: _Prose) -> None:
    print("\n| A new process | First count, ms | Second, ms |\n|---|--:|--:|")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    for model in MODELS:
        command, rounds = [sys.executable, "-c", _FIRST_TWO, model], []
        for _ in range(_ROUNDS):
            bodies = ascii([_body(prose, 100, 20) for _ in range(2)]).encode()
            rounds.append(subprocess.check_output(command, input=bodies, env=variables).split())
        first, second = (median(map(float, times)) * 1e3 for times in zip(*rounds, strict=True))
        print(f"| {model} | {first:.1f} | {second:.1f} |")


def main() -> None:
    fixtures.seed_tiktoken()
    prose = _Prose()
    _against_litellm(prose)
    _trimming(prose)
    _first_counts(prose)


if __name__ == "__main__":
    main()
