"""`omnitok request`: a request's total and where it goes, or the request trimmed to fit.

A file of JSON Lines, such as a Batch or a fine-tuning file, has a request on each line.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from omnitok import Error, RequestCount, Tokenizer
from omnitok.cli import options, output
from omnitok.cli.output import BOLD, DIM, OVER_BUDGET, counted, one_line, report, write_json
from omnitok.cli.reading import Inputs
from omnitok.cli.summary import dollars
from omnitok.cli.table import Cell, write_table
from omnitok.request_parts import RequestGroup, RequestPart

#: A request with more parts than this is shown by its groups.
_MAX_PARTS = 30
#: The groups after these are summed by their kind.
_MAX_GROUPS = 20
#: Where a row of a Batch file has its request: for OpenAI, Anthropic, Google and Bedrock.
_WRAPPERS = ("body", "params", "request", "modelInput")
#: A model to suggest for each shape of request that the default model does not take.
_EXAMPLE_MODELS = {
    "anthropic": "claude-sonnet-5",
    "converse": "claude-sonnet-5",
    "gemini": "gemini-2.5-flash",
}


def add_options(parser: ArgumentParser) -> None:
    add, limit, amount = parser.add_argument, options.budget, options.amount
    add("file", nargs="?", default="-", metavar="FILE", help="JSON or JSON Lines (default: stdin)")
    add("--all", action="store_true", help="list every part of a long request, not only its groups")
    add("--budget", type=limit, metavar="N", help="exit with status 1 if a request is over N")
    add("--context-window", type=amount, metavar="N", help="set the context window to N tokens")
    add("--cost", action="store_true", help="also print what the total costs as input")
    add("--skip-unknown", action="store_true", help="leave out what cannot be counted offline")
    options.add_json(parser)
    add = parser.add_argument_group("trimming").add_argument
    add("--trim", type=limit, metavar="N", help="print the request trimmed to fit N tokens")
    add(
        "--keep",
        choices=("ends", "end"),
        help="'ends' keeps the task and clears old tool results first (the default); "
        "'end' drops the oldest turns",
    )
    add("--free-at-least", type=amount, metavar="N", help="cut at least N tokens at a time")
    options.add_model(parser)


def run(arguments: Namespace) -> int:
    if arguments.trim is None and (arguments.keep or arguments.free_at_least is not None):
        raise ValueError("--keep and --free-at-least say how to trim, so they need --trim")
    inputs = Inputs(Namespace(paths=[arguments.file], encoding=None, raw=False), [arguments.file])
    load = functools.cache(lambda model: options.load_model(arguments, model))
    tally = _Tally()

    def count_file(path: str, text: str) -> None:
        tally.is_exact = inputs.is_exact(path)
        for row in _rows(text):
            with _naming_the_place(row):
                last = _count(row, load, tally, arguments)
        # The budget is still checked if the reader of the output has gone.
        with contextlib.suppress(BrokenPipeError):
            if arguments.trim is None:
                _write(tally, last.parts if row.line is None else None, arguments)
            elif not tally.is_exact:
                output.report_estimate(", ".join(tally.models))

    return inputs.for_each(count_file) or (OVER_BUDGET if tally.over_budget else 0)


class _Row(NamedTuple):
    """A request, and the row of the file that holds it."""

    #: The line number, counted from 1, or None if the file is a single request.
    line: int | None
    #: Text that is not a JSON object is passed on as it is, for the count to say what is wrong.
    value: dict[str, Any] | str

    @property
    def wrapper(self) -> str | None:
        fields = self.value if isinstance(self.value, dict) else {}
        is_request = fields.keys() & {"messages", "input", "contents"}
        keys = (key for key in _WRAPPERS if isinstance(fields.get(key), dict))
        return None if is_request else next(keys, None)

    @property
    def label(self) -> str:
        """The prefix that names this row in a message."""
        name = isinstance(self.value, dict) and (
            self.value.get("custom_id") or self.value.get("key")
        )
        return "" if self.line is None else f"line {self.line}{f' ({name})' if name else ''}: "


class _Tally:
    """The sum of the requests so far."""

    def __init__(self) -> None:
        self.request_count = self.total = 0
        self.is_exact = True
        self.cost = Decimal(0)
        self.models: dict[str, None] = {}
        self.skipped: list[str] = []
        self.over_budget: list[dict[str, int | None]] = []
        self._tokens: Counter[tuple[str, str]] = Counter()
        self._parts: Counter[tuple[str, str]] = Counter()

    def add(self, model: str, count: RequestCount) -> None:
        self.request_count += 1
        self.total += count.total
        self.is_exact &= count.exact
        self.models[model] = None
        for kind, name, num_tokens, num_parts in count.groups:
            self._tokens[kind, name] += num_tokens
            self._parts[kind, name] += num_parts

    @property
    def groups(self) -> list[RequestGroup]:
        return [
            RequestGroup(*key, size, self._parts[key]) for key, size in self._tokens.most_common()
        ]


def _rows(text: str) -> Iterator[_Row]:
    """Yield the one request of a JSON file, or each request of a JSON Lines file."""
    whole = _parse(text)
    lines = text.lstrip().split("\n", 1) if isinstance(whole, str) else []
    if len(lines) < 2 or isinstance(_parse(lines[0]), str):
        yield _Row(None, whole)
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield _Row(number, _parse(line))


def _parse(text: str) -> dict[str, Any] | str:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else text


@contextlib.contextmanager
def _naming_the_place(row: _Row) -> Iterator[None]:
    try:
        yield
    except (Error, TypeError, ValueError) as error:  # Here a wrong type is the input's fault too.
        raise ValueError(row.label + str(error).replace("skip_unknown", "--skip-unknown")) from None


def _count(
    row: _Row, load: Callable[[str | None], Tokenizer], tally: _Tally, arguments: Namespace
) -> RequestCount:
    """Count a row's request, or trim and print it. Report what is skipped or over the budget."""
    value: Any = row.value
    body = value[row.wrapper] if row.wrapper else value
    tok = load(None if arguments.models else _model_of(body, arguments))
    name = tok.name
    window, skip_unknown = arguments.context_window or tok.context_window, arguments.skip_unknown
    if (max_tokens := options.in_tokens(arguments.trim, window, name)) is not None:
        keep: Any = arguments.keep or "ends"
        batch = arguments.free_at_least or 0
        body = tok.trim_request(
            body, max_tokens, keep=keep, free_at_least=batch, skip_unknown=skip_unknown
        )
        with contextlib.suppress(BrokenPipeError):
            write_json({**value, row.wrapper: body} if row.wrapper else body)

    count = tok.count_request(body, skip_unknown=skip_unknown)
    tally.add(name, count)
    if arguments.cost:
        tally.cost += count.cost()
    for path in count.skipped:
        tally.skipped.append(row.label + path)
        report(f"{row.label}skipped {path}")
    budget = options.in_tokens(arguments.budget, window, name)
    if budget is not None and count.total > budget:
        tally.over_budget.append({"line": row.line, "total": count.total})
        size = row.label + ("" if count.exact else "~") + counted(count.total, "token")
        output.report_excess(size, name, count.total, budget)
    return count


def _model_of(body: object, arguments: Namespace) -> str | None:
    """Return the model that a body names. With None, the command's default model is used."""
    fields = body if isinstance(body, dict) else {}
    model = fields.get("model") or fields.get("modelId")
    if isinstance(model, str):
        if "://" in model:
            raise ValueError("its model is a URL, which is not fetched; name the model with -m")
        return model
    if fields and not (os.environ.get("OMNITOK_MODEL") or arguments.base_url or arguments.server):
        try:
            from omnitok._native import request_shape
        except ImportError:
            return None  # The count then says that it needs the extension.
        if example := _EXAMPLE_MODELS.get(request_shape(json.dumps(body))):
            raise ValueError(f"it names no model; pass one, as in -m {example}")
    return None


def _write(tally: _Tally, parts: list[RequestPart] | None, arguments: Namespace) -> None:
    """Print the count of one request with these parts, or else of a file of several."""
    models, mark = ", ".join(tally.models), "" if tally.is_exact else "~"
    largest_first = sorted(parts or [], key=lambda part: -part.num_tokens)
    if arguments.json:
        found: dict[str, object] = {"model": models, "total": tally.total, "exact": tally.is_exact}
        if parts is None:
            found |= {"num_requests": tally.request_count, "over_budget": tally.over_budget}
        else:
            found["parts"] = [part._asdict() for part in largest_first]
        found |= {"groups": [group._asdict() for group in tally.groups], "skipped": tally.skipped}
        write_json(found | ({"cost": float(tally.cost)} if arguments.cost else {}))
        return

    if parts is not None and (arguments.all or len(parts) <= _MAX_PARTS):
        lines = [
            (size, kind, f"{path} {name * (name != path)}")
            for kind, path, name, size in largest_first
        ]
    else:
        lines = _group_lines(tally.groups, None if arguments.all else _MAX_GROUPS)
    width = max(len(kind) for _, kind, _ in lines)
    table: list[list[Cell]] = []
    for size, kind, what in filter(lambda line: line[0], lines):
        what = one_line(f"{kind:{width}}  {what}".rstrip())
        table.append([(f"{size:,}", ""), (f"{size / tally.total:.0%}", DIM), (what, "")])
    scope = "" if parts is not None else f" of {counted(tally.request_count, 'request')}"
    about = one_line(f"total{scope} for {models}")
    write_table([*table, [(f"{mark}{tally.total:,}", BOLD), ("", ""), (about, BOLD)]])
    if arguments.cost:
        output.write_line(f"{mark}{dollars(tally.cost)} as input, at list price")


def _group_lines(groups: list[RequestGroup], limit: int | None) -> list[tuple[int, str, str]]:
    """Return a line for each of the largest groups, and one for the rest of each kind."""
    lines = [
        (size, kind, f"{name} ({count:,} parts)".lstrip() if count > 1 else name)
        for kind, name, size, count in groups[:limit]
    ]
    rest = groups[len(lines) :]
    for kind in dict.fromkeys(group.kind for group in rest):
        sizes = [group.num_tokens for group in rest if group.kind == kind]
        lines.append((sum(sizes), kind, f"and {len(sizes):,} more"))
    return lines
