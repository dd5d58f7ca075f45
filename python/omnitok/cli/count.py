"""`omnitok count`: a table for people, and plain lines or JSON for programs."""

from __future__ import annotations

import contextlib
import sys

from omnitok.cli import field, options, output
from omnitok.cli.counting import Counting
from omnitok.cli.output import BOLD, DIM, RED, counted, one_line
from omnitok.cli.reading import Inputs
from omnitok.cli.table import write_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from omnitok import Tokenizer
    from omnitok.cli.counting import Count
    from omnitok.cli.table import Cell


def add_options(parser: ArgumentParser) -> None:
    add, amount = parser.add_argument, options.amount
    add("--tree", action="store_true", help="group by folder, the largest first")
    add("--budget", type=amount, metavar="N", help="exit with 1 if the total is over N")
    add("--context-window", type=amount, metavar="N", help="in place of the model's own")
    options.add_json(parser)
    options.add_special_tokens(parser)
    options.add_model(parser, is_repeatable=True)
    options.add_inputs(parser)
    field.add_options(parser)


def run(arguments: Namespace) -> int:
    if field.is_given(arguments):
        return field.run(arguments)
    tokenizers = options.load_models(arguments)
    inputs = Inputs(arguments)
    counts = Counting(tokenizers, inputs, **options.special_tokens(arguments)).run()
    result = _Result(tokenizers, counts, arguments)
    # A reader that has gone changes nothing about the budget.
    with contextlib.suppress(BrokenPipeError):
        if arguments.json:
            result.write_json(inputs)
        elif inputs.is_single and not counts:
            pass
        elif sys.stdout.isatty():
            result.write_table()
        elif inputs.is_single:
            output.write_line(" ".join(map(str, result.totals)))
        else:
            result.write_lines()
    inputs.report_skipped()

    budget, status = arguments.budget, inputs.status
    for tokenizer, total in zip(tokenizers, result.totals, strict=True):
        if budget is not None and total > budget:
            excess = f"{total - budget:,} over the budget of {budget:,}"
            model = f" for {_name(tokenizer)}" if tokenizer.name else ""
            output.report(f"{_mark(tokenizer)}{counted(total, 'token')}{model}: {excess}")
            status = status or output.OVER_BUDGET
    return status


class _Result:
    def __init__(
        self, tokenizers: list[Tokenizer], counts: list[Count], arguments: Namespace
    ) -> None:
        self._tokenizers = tokenizers
        self._marks = [_mark(tokenizer) for tokenizer in tokenizers]
        self._counts = counts
        self._arguments = arguments
        self.totals = tuple(
            sum(count.num_tokens[index] for count in counts) for index in range(len(tokenizers))
        )

    def write_json(self, inputs: Inputs) -> None:
        records = [
            {
                "model": _name(tokenizer),
                "exact": tokenizer.exact,
                "num_tokens": self.totals[index],
                "context_window": window,
                "skipped": {"binary": inputs.binary_count, "links": inputs.link_count},
                "files": [
                    {"path": c.path, "num_tokens": c.num_tokens[index], "num_chars": c.num_chars}
                    for c in self._counts
                ],
            }
            for index, (tokenizer, window) in enumerate(
                zip(self._tokenizers, self._windows(), strict=True)
            )
        ]
        output.write_json(records[0] if len(records) == 1 else records)

    def write_lines(self) -> None:
        lines = [*self._lines(), (self.totals, "total")]
        write_table([self._row(numbers, label, "", "") for numbers, label in lines], gap=" ")

    def write_table(self) -> None:
        names = [one_line(_name(tokenizer)) or "tokens" for tokenizer in self._tokenizers]
        rows = [[*((name, BOLD) for name in names), ("", "")]]
        rows += [self._row(numbers, label, ",", "") for numbers, label in self._lines()]
        if len(self._counts) != 1:
            label = f"total, in {counted(len(self._counts), 'file')}"
            rows.append(self._row(self.totals, label, ",", BOLD))
        rows += self._shares("the context window", self._windows())
        rows += self._shares("the budget", [self._arguments.budget] * len(names))
        write_table(rows)

    def _lines(self) -> list[tuple[tuple[int, ...], str]]:
        if self._arguments.tree:
            from omnitok.cli.tree import tree_lines

            return list(tree_lines(self._counts))
        return [(count.num_tokens, one_line(count.path)) for count in self._counts]

    def _row(self, numbers: tuple[int, ...], label: str, commas: str, style: str) -> list[Cell]:
        figures = zip(self._marks, numbers, strict=True)
        return [*((f"{mark}{number:{commas}}", style) for mark, number in figures), (label, style)]

    def _shares(self, name: str, limits: list[int | None]) -> list[list[Cell]]:
        """A row for the share of its limit that each total takes, if any has a limit."""
        if not any(limits):
            return []
        cells = [
            (mark + _percent(total / limit), RED if total > limit else "") if limit else ("?", DIM)
            for mark, total, limit in zip(self._marks, self.totals, limits, strict=True)
        ]
        sizes = [f"{limit:,}" if limit else "unknown" for limit in limits]
        size = sizes[0] if len(set(sizes)) == 1 else " / ".join(sizes)
        return [[*cells, (f"of {name} ({size})", DIM)]]

    def _windows(self) -> list[int | None]:
        given = self._arguments.context_window
        return [given or tokenizer.context_window for tokenizer in self._tokenizers]


def _name(tokenizer: Tokenizer) -> str:
    """Without a URL's password, since this output ends up in logs."""
    return tokenizer._reference.shown()


def _mark(tokenizer: Tokenizer) -> str:
    return "" if tokenizer.exact else "~"


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if share < 10 else f"{share:,.0%}"
