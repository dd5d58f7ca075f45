"""Scores `count_request` on recorded requests: `python -m benchmarks.accuracy FILE`.

Each line of the file is JSON with `request`, the body that was sent, and `input_tokens`, what the
provider reported, cached tokens included. These fields are optional:

- `model`, if the body names none;
- `api`, the label to group by, which is otherwise told from the body;
- `endpoint`, which starts with `vertex` for a request to Vertex AI.

A request that omnitok refuses counts towards the share refused, and towards no other column.
"""

import argparse
import functools
import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import omnitok

LONG_TOKENS = 10_000
#: How `%PDF` starts in base64.
PDF_IN_BASE64 = "JVBER"


class Score(NamedTuple):
    line: int
    billed: int
    counted: int | None
    """`None` if the request was refused."""

    @property
    def error(self) -> float:
        """The error as a share of the bill, or infinity for a refusal."""
        return math.inf if self.counted is None else abs(self.counted - self.billed) / self.billed


def _api(row: dict[str, Any]) -> str:
    body = row["request"]
    if "contents" in body:
        return "gemini"
    if "messages" not in body:
        return "openai-responses"
    if body.keys() & {"modelId", "inferenceConfig", "toolConfig"}:
        return "bedrock-converse"
    return "anthropic" if "claude" in _model(row) else "openai-chat"


def _model(row: dict[str, Any]) -> str:
    body = row["request"]
    model = str(row.get("model") or body.get("model") or body.get("modelId") or "")
    return f"vertex_ai/{model}" if row.get("endpoint", "").startswith("vertex") else model


@functools.cache
def _tokenizer(model: str) -> omnitok.Tokenizer:
    if not model:
        raise ValueError('it needs a "model"')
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


def score(path: Path) -> tuple[dict[str, list[Score]], dict[str, list[Score]]]:
    """Return the scores by API, and again for the kinds of request that cut across the APIs."""
    by_api: dict[str, list[Score]] = defaultdict(list)
    by_kind: dict[str, list[Score]] = {"all": [], "long": [], "with a PDF": []}
    for line, row in _rows(path):
        try:
            counted = _tokenizer(_model(row)).count_request(row["request"]).total
        except (omnitok.Error, ValueError, TypeError) as error:
            print(f"{path}:{line}: {error}", file=sys.stderr)
            counted = None
        found = Score(line, row["input_tokens"], counted)
        by_api[row.get("api") or _api(row)].append(found)
        by_kind["all"].append(found)
        if found.billed >= LONG_TOKENS:
            by_kind["long"].append(found)
        if PDF_IN_BASE64 in json.dumps(row["request"]):
            by_kind["with a PDF"].append(found)
    return dict(sorted(by_api.items())), {kind: all for kind, all in by_kind.items() if all}


def _table_row(label: str, scores: list[Score]) -> str:
    errors = sorted(it.error for it in scores if it.counted is not None)
    cells = [label, f"{len(scores):,}", f"{1 - len(errors) / len(scores):.0%}"]
    if errors:
        cells.append(f"{errors.count(0) / len(errors):.0%}")
        cells += [f"{errors[math.ceil(len(errors) * share) - 1]:.1%}" for share in (0.5, 0.9)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list N misses of each")
    arguments = parser.parse_args()
    try:
        by_api, by_kind = score(arguments.file)
    except (OSError, UnicodeError) as error:
        sys.exit(f"{arguments.file} cannot be read as JSON Lines in UTF-8: {error}")

    print("| Requests | Number | Refused | Exact | Median error | 90th percentile |")
    print("|---|--:|--:|--:|--:|--:|")
    for label, scores in [*by_api.items(), *by_kind.items()]:
        print(_table_row(label, scores))
    for api, scores in by_api.items():
        misses = [it for it in scores if 0 < it.error < math.inf]
        for miss in sorted(misses, key=lambda it: -it.error)[: arguments.worst]:
            print(f"{api}, line {miss.line}: counted {miss.counted}, billed {miss.billed}")


if __name__ == "__main__":
    main()
