"""`omnitok request`: a request's total and where it goes, or the request trimmed to fit."""

from __future__ import annotations

import contextlib
import json
import os
from argparse import ArgumentParser, Namespace
from decimal import Decimal

from omnitok import RequestCount, Tokenizer, UnsupportedError
from omnitok.cli import options
from omnitok.cli.output import (
    BOLD,
    DIM,
    OVER_BUDGET,
    counted,
    one_line,
    report,
    write_json,
    write_line,
)
from omnitok.cli.reading import Inputs
from omnitok.cli.summary import dollars
from omnitok.cli.table import Cell, write_table


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="its JSON (default: standard input)")
    limit = options.budget
    add("--trim", type=limit, metavar="N", help="print it less its oldest turns, to fit 8k or 80%%")
    add("--budget", type=limit, metavar="N", help="exit with 1 if the total is over N")
    add("--context-window", type=options.amount, metavar="N", help="in place of the model's own")
    add("--cost", action="store_true", help="add the price of the total as input")
    add("--skip-unknown", action="store_true", help="leave out what cannot be counted offline")
    options.add_json(parser)
    options.add_model(parser)


def run(arguments: Namespace) -> int:
    statuses = []

    def count_one(_: str, body: str) -> None:
        try:
            statuses.append(_count(body, arguments))
        except TypeError as error:  # Here a wrong type is the input's fault, like any other.
            raise ValueError(str(error)) from None
        except UnsupportedError as error:
            raise UnsupportedError(str(error).replace("skip_unknown", "--skip-unknown")) from None

    inputs = Inputs(Namespace(paths=[arguments.file], encoding=None, raw=False), [arguments.file])
    return inputs.for_each(count_one) or max(statuses, default=0)


def _count(text: str, arguments: Namespace) -> int:
    tok = options.load_model(arguments, None if arguments.models else _model_of(text))
    window = arguments.context_window or tok.context_window
    budget = options.in_tokens(arguments.budget, window, tok.name)
    skip_unknown = arguments.skip_unknown
    body: object = text
    if (max_tokens := options.in_tokens(arguments.trim, window, tok.name)) is not None:
        body = tok.trim_request(body, max_tokens, skip_unknown=skip_unknown)
    count = tok.count_request(body, skip_unknown=skip_unknown)

    # A reader that has gone changes nothing about the budget.
    with contextlib.suppress(BrokenPipeError):
        if max_tokens is not None:
            write_json(body)
        elif arguments.json:
            _write_json(tok, count, arguments.cost)
        else:
            _write_breakdown(tok, count, count.cost() if arguments.cost else None)
    for path in count.skipped:
        report(f"skipped {path}")
    if budget is None or count.total <= budget:
        return 0
    excess = f"{count.total - budget:,} over the budget of {budget:,}"
    report(f"{_mark(count)}{counted(count.total, 'token')} for {tok.name}: {excess}")
    return OVER_BUDGET


def _model_of(text: str) -> str | None:
    """The body's own model. What is wrong with a body is left for the count to say."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(body, dict):
        return None
    if isinstance(model := body.get("model"), str) and model:
        return model
    if "contents" in body and not os.environ.get("OMNITOK_MODEL"):
        raise ValueError("it names no model; pass one, as in -m gemini-2.5-flash")
    return None


def _write_json(tok: Tokenizer, count: RequestCount, with_cost: bool) -> None:
    parts = [part._asdict() for part in sorted(count.parts, key=lambda part: -part.num_tokens)]
    about = {"model": tok.name, "total": count.total, "exact": count.exact}
    cost = {"cost": float(count.cost())} if with_cost else {}
    write_json({**about, "parts": parts, "skipped": count.skipped, **cost})


def _write_breakdown(tok: Tokenizer, count: RequestCount, cost: Decimal | None) -> None:
    parts = sorted(count.parts, key=lambda part: -part.num_tokens)
    kind_width = max(len(part.kind) for part in parts)
    rows: list[list[Cell]] = []
    for kind, path, name, num_tokens in filter(lambda part: part.num_tokens, parts):
        what = one_line(f"{kind:{kind_width}}  {path} {name * (name != path)}".rstrip())
        rows.append([(f"{num_tokens:,}", ""), (f"{num_tokens / count.total:.0%}", DIM), (what, "")])
    total = f"{_mark(count)}{count.total:,}"
    write_table([*rows, [(total, BOLD), ("", ""), (one_line(f"total for {tok.name}"), BOLD)]])
    if cost is not None:
        write_line(f"{_mark(count)}{dollars(cost)} as input, at list price")


def _mark(count: RequestCount) -> str:
    return "" if count.exact else "~"
