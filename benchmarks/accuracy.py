"""Scores `count_request` on recorded requests: `python -m benchmarks.accuracy FILE`.

Each line of the file is JSON with `request`, the body that was sent, and `input_tokens`, what the
provider reported, cached tokens included. These are optional:

- `model`, if the body names none;
- `api`, the label to group by, which is otherwise told from the body;
- `endpoint`, which starts with `vertex` for a request to Vertex AI.

A request that cannot be counted offline is not scored. Nor is one with a document or a thought
signature, unless `--all` is given, since those can only be estimated.
"""

import argparse
import functools
import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import omnitok


class Score(NamedTuple):
    error: float
    """As a share of the bill."""
    line: int
    counted: int
    billed: int


def _api(row: dict[str, Any]) -> str:
    body = row["request"]
    if "contents" in body:
        return "gemini"
    if "messages" not in body:
        return "openai-responses"
    return "anthropic" if "claude" in _model(row) else "openai-chat"


def _model(row: dict[str, Any]) -> str:
    if not (model := row.get("model") or row["request"].get("model")):
        raise ValueError('it needs a "model"')
    return f"vertex_ai/{model}" if row.get("endpoint", "").startswith("vertex") else str(model)


@functools.cache
def _tokenizer(model: str) -> omnitok.Tokenizer:
    return omnitok.from_pretrained(model, estimate=True)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                is_valid = isinstance(row["request"], dict) and row["input_tokens"] > 0
            except (ValueError, LookupError, TypeError):
                is_valid = False
            if not is_valid:
                sys.exit(f'{path}:{number} must be JSON with a "request" and its "input_tokens"')
            yield number, row


def _is_only_estimated(count: omnitok.RequestCount) -> bool:
    return any(
        part.kind == "document" or part.path.lower().replace("_", "").endswith("thoughtsignature")
        for part in count.parts
    )


def score(path: Path, *, scores_all: bool) -> tuple[dict[str, list[Score]], Counter[str]]:
    """The scores of each API, from the best to the worst, and how many were left out, and why."""
    scores: dict[str, list[Score]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    for line, row in _rows(path):
        try:
            count = _tokenizer(_model(row)).count_request(row["request"], skip_unknown=True)
        except (omnitok.Error, ValueError, TypeError) as error:
            print(f"{path}:{line}: {error}", file=sys.stderr)
            left_out["with an error"] += 1
            continue
        if count.skipped:
            left_out["that cannot be counted offline"] += 1
        elif _is_only_estimated(count) and not scores_all:
            left_out["with a document or a thought signature"] += 1
        else:
            billed = row["input_tokens"]
            found = Score(abs(count.total - billed) / billed, line, count.total, billed)
            scores[row.get("api") or _api(row)].append(found)
    return {api: sorted(found) for api, found in sorted(scores.items())}, left_out


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--all", action="store_true", help="score what is only estimated too")
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list N misses of each")
    arguments = parser.parse_args()
    try:
        scores, left_out = score(arguments.file, scores_all=arguments.all)
    except (OSError, UnicodeError) as error:
        sys.exit(f"{arguments.file} cannot be read as JSON Lines in UTF-8: {error}")

    print("| API | Requests | Exact | Median error | 90th percentile |\n|---|--:|--:|--:|--:|")
    for api, found in scores.items():
        exact = sum(it.error == 0 for it in found) / len(found)
        median, high = (found[math.ceil(len(found) * share) - 1].error for share in (0.5, 0.9))
        print(f"| {api} | {len(found)} | {exact:.0%} | {median:.1%} | {high:.1%} |")
    if left_out:
        print("\nLeft out:", "; ".join(f"{count} {why}" for why, count in left_out.most_common()))
    for api, found in scores.items():
        for miss in [it for it in reversed(found) if it.error][: arguments.worst]:
            print(f"{api}, line {miss.line}: counted {miss.counted}, billed {miss.billed}")


if __name__ == "__main__":
    main()
