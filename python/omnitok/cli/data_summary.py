"""What the command says of a data set: its size, its lengths, its price and what is over budget."""

from __future__ import annotations

import contextlib
import sys
from argparse import Namespace
from collections import Counter
from decimal import Decimal

from omnitok import Tokenizer, UnsupportedError
from omnitok.cli import options, output
from omnitok.cli.output import BOLD, DIM, counted
from omnitok.cli.summary import dollars
from omnitok.cli.table import write_table
from omnitok.dataset import Summary

_BAR_CELLS = 40


class Report:
    """Holds the budgets, so that a wrong one is refused before any row is read."""

    def __init__(self, tokenizer: Tokenizer, arguments: Namespace) -> None:
        self._arguments = arguments
        self._model = tokenizer.name
        given = vars(arguments)
        window = given.get("context_window") or tokenizer.context_window
        self._budget = options.in_tokens(given.get("budget"), window, self._model)
        self.budget_each = options.in_tokens(given.get("budget_each"), window, self._model)
        self._wants_cost = bool(given.get("cost"))

    def write(self, summary: Summary) -> int:
        """Print the summary and its messages, and return the exit status."""
        cost = self._cost(summary) if self._wants_cost else None
        # The budget is still checked if the reader of the output has gone.
        with contextlib.suppress(BrokenPipeError):
            if self._arguments.json:
                self._write_json(summary, cost)
            elif sys.stdout.isatty():
                self._write_for_people(summary, cost)
            elif cost is not None:
                mark = _mark(summary)
                output.write_line(f"{mark}{summary.num_tokens} total\n{mark}{dollars(cost)} cost")
            else:
                output.write_line(str(summary.num_tokens))
                if not summary.exact:
                    output.report_estimate(self._model)
        if summary.null_rows:
            share = f"{summary.null_rows:,} of {counted(summary.rows, 'row')}"
            verb = "has" if summary.null_rows == 1 else "have"
            output.report(f"{share} {verb} null for {self._arguments.field[0]!r}")
        is_over = self._report_excess(summary)
        if self._report_unread_data(summary) or (self._wants_cost and cost is None):
            return output.FAILURE
        return output.OVER_BUDGET if is_over else 0

    def _cost(self, summary: Summary) -> Decimal | None:
        """Price each row as a request of its own, since some prices rise with a request's size."""
        from omnitok._prices import cost

        try:
            lengths = summary.lengths or [(0, 0)]
            return sum((cost(self._model, length) * rows for length, rows in lengths), Decimal())
        except UnsupportedError as error:
            output.report(str(error))
            return None

    def _write_json(self, summary: Summary, cost: Decimal | None) -> None:
        record = {key: value for key, value in vars(summary).items() if key != "lengths"}
        record["over_budget"] = [row._asdict() for row in summary.over_budget]
        if self._wants_cost:
            record["cost"] = None if cost is None else float(cost)
        output.write_json(record)

    def _write_for_people(self, summary: Summary, cost: Decimal | None) -> None:
        mark = _mark(summary)
        size = f"{mark}{counted(summary.num_tokens, 'token')} in {counted(summary.rows, 'row')}"
        output.write_line(output.paint(size, BOLD))
        if (trained := summary.trained_tokens) is not None:
            share = trained / max(1, summary.num_tokens)
            output.write_line(f"{mark}{trained:,} of them are trained on ({share:.0%})")
        if cost is not None:
            output.write_line(f"{mark}{dollars(cost)} as input, at list price")
        if lengths := summary.percentiles:
            names = {0: "least", 50: "median", 90: "90%", 99: "99%", 100: "most"}
            figures = (f"{name} {mark}{lengths[percent]:,}" for percent, name in names.items())
            output.write_line(f"tokens in a row: {', '.join(figures)}")
            _write_histogram(summary.lengths)
        if summary.shards:
            shards, skipped = counted(len(summary.shards), "shard"), summary.skipped
            earlier = f", {skipped:,} of them from an earlier run" if skipped else ""
            output.write_line(f"{shards} in {output.one_line(self._arguments.output)}{earlier}")

    def _report_unread_data(self, summary: Summary) -> bool:
        """Name each file of data that a budget has not seen. Returns whether there is any."""
        from omnitok.dataset.running import unread_data

        if self._budget is None and self.budget_each is None:
            return False
        paths = unread_data(summary.left_out, self._arguments.field[0], self._arguments.encoding)
        for path in paths:
            output.report(
                f"{path} looks like data, but its ending is unknown and the budget has not seen "
                "it; rename it, or name the files to count"
            )
        return bool(paths)

    def _report_excess(self, summary: Summary) -> bool:
        """Name each row and the total that are over their budgets. Returns whether any is."""
        checks = [
            (f"{row.place}: ", row.num_tokens, self.budget_each) for row in summary.over_budget
        ]
        is_over = False
        for subject, number, budget in [*checks, ("", summary.num_tokens, self._budget)]:
            if budget is not None and number > budget:
                size = f"{subject}{_mark(summary)}{counted(number, 'token')}"
                output.report_excess(size, self._model, number, budget)
                is_over = True
        return is_over


def _mark(summary: Summary) -> str:
    return "" if summary.exact else "~"


def _write_histogram(lengths: tuple[tuple[int, int], ...]) -> None:
    """Draw a bar for each power of two, since limits on a row's length are such numbers."""
    rows_by_power = Counter[int]()
    for length, rows in lengths:
        rows_by_power[max(0, length - 1).bit_length()] += rows
    table = [[("up to", DIM), ("rows", DIM), ("", "")]]
    for power in range(min(rows_by_power), max(rows_by_power) + 1):
        rows = rows_by_power[power]
        bar = "█" * round(_BAR_CELLS * rows / max(rows_by_power.values())) or "▏" * bool(rows)
        table.append([(f"{1 << power:,}", ""), (f"{rows:,}", ""), (bar, "")])
    write_table(table)
