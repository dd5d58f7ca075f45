"""What `omnitok count` prints: a table for people, and plain lines or JSON for programs."""

from __future__ import annotations

import sys

from omnitok.cli import options, output
from omnitok.cli.output import BOLD, DIM, RED, counted, one_line
from omnitok.cli.reading import Count
from omnitok.cli.table import write_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from decimal import Decimal

    from omnitok import Tokenizer
    from omnitok.cli.reading import Inputs
    from omnitok.cli.table import Cell


class Column:
    """One model, and the limits that its counts are checked against."""

    def __init__(self, tokenizer: Tokenizer, arguments: Namespace) -> None:
        self.name = tokenizer.name
        self.window = arguments.context_window or tokenizer.context_window
        self.budget = options.in_tokens(arguments.budget, self.window, self.name)
        self.budget_each = options.in_tokens(arguments.budget_each, self.window, self.name)
        self.cost: Decimal | None = None
        self.exact = tokenizer.exact

    def mark(self, count: Count) -> str:
        """Return `~` if this model's number for the count is an estimate."""
        return "" if self.exact and not count.is_guessed else "~"


class Summary:
    """Prints the counts. `--top` and `--depth` shorten the list, but the total covers all files."""

    def __init__(
        self, columns: list[Column], counts: list[Count], inputs: Inputs, arguments: Namespace
    ) -> None:
        totals = [sum(c.num_tokens[index] for c in counts) for index in range(len(columns))]
        self.total = Count("", totals, is_guessed=any(count.is_guessed for count in counts))
        self._columns = columns
        self._file_count = len(counts)
        self._inputs = inputs
        self._arguments = arguments
        self._is_change = arguments.diff is not None
        self._counts = counts
        if arguments.depth is not None:
            from omnitok.cli.tree import summed_at_depth

            self._counts = summed_at_depth(counts, arguments.paths, arguments.depth)

    def write(self) -> None:
        is_single = self._inputs.is_single and not (self._is_change or self._arguments.cost)
        if self._arguments.json:
            records = [self._record(*column) for column in enumerate(self._columns)]
            output.write_json(records[0] if len(records) == 1 else records)
        elif sys.stdout.isatty():
            self._write_table()
        elif is_single and len(self._columns) == 1:
            # Print a lone number without a mark, so that a script can compare it.
            output.write_line(str(self.total.num_tokens[0]))
            if not self._columns[0].exact:
                output.report_estimate(self._columns[0].name)
        elif is_single:
            write_table([self._row(self.total, "")], gap=" ")
        else:
            rows = [self._row(*line) for line in [*self._lines(), (self.total, "total")]]
            write_table(rows + self._costs("cost"), gap=" ")

    def _record(self, index: int, column: Column) -> dict[str, object]:
        files = [
            {"path": c.path, "num_tokens": c.num_tokens[index], "num_chars": c.num_chars}
            | {"exact": not column.mark(c)}
            | ({"old_path": c.old_path} if c.old_path else {})
            for c in self._listed()
        ]
        cost = None if column.cost is None else float(column.cost)
        return {
            "model": column.name,
            "exact": not column.mark(self.total),
            "num_tokens": self.total.num_tokens[index],
            "context_window": column.window,
            **({"cost": cost} if self._arguments.cost else {}),
            "skipped": {"binary": self._inputs.binary_count, "links": self._inputs.link_count},
            "files": files,
        }

    def _write_table(self) -> None:
        heading = [(one_line(column.name) or "tokens", BOLD) for column in self._columns]
        rows = [[*heading, ("", "")], *(self._row(*line, ",") for line in self._lines())]
        if self._file_count != 1 or len(rows) == 1:
            label = f"total, in {counted(self._file_count, 'file')}"
            rows.append(self._row(self.total, label, ",", BOLD))
        rows += self._shares("the context window", [column.window for column in self._columns])
        rows += self._shares("the budget", [column.budget for column in self._columns])
        write_table(rows + self._costs("as input, at list price"))

    def _listed(self) -> list[Count]:
        if self._arguments.top is None:
            return self._counts
        by_size = sorted(self._counts, key=lambda count: -abs(count.num_tokens[0]))
        return by_size[: self._arguments.top]

    def _lines(self) -> list[tuple[Count, str]]:
        if self._arguments.tree:
            from omnitok.cli.tree import tree_lines

            return list(tree_lines(self._counts, self._arguments.top))
        return [(c, f"{c.old_path} => {c.path}" if c.old_path else c.path) for c in self._listed()]

    def _row(self, count: Count, label: str, commas: str = "", style: str = "") -> list[Cell]:
        cells = [
            (f"{prefix}{abs(number):{commas}}", style) for prefix, number in self._figures(count)
        ]
        return [*cells, (one_line(label), style)]

    def _shares(self, name: str, limits: list[int | None]) -> list[list[Cell]]:
        """Return a row with each total's share of its limit, if any model has a limit."""
        if not any(limits):
            return []
        cells = [
            (prefix + _percent(abs(total) / limit), RED * (total > limit)) if limit else ("?", DIM)
            for (prefix, total), limit in zip(self._figures(self.total), limits, strict=True)
        ]
        sizes = [f"{limit:,}" if limit else "unknown" for limit in limits]
        size = sizes[0] if len(set(sizes)) == 1 else " / ".join(sizes)
        return [[*cells, (f"of {name} ({size})", DIM)]]

    def _costs(self, label: str) -> list[list[Cell]]:
        """Return a row of prices, if any is known."""
        if all(column.cost is None for column in self._columns):
            return []
        cells = [
            ("?", DIM) if column.cost is None else (prefix + dollars(column.cost), "")
            for (prefix, _), column in zip(self._figures(self.total), self._columns, strict=True)
        ]
        return [[*cells, (label, DIM)]]

    def _figures(self, count: Count) -> list[tuple[str, int]]:
        """Return a prefix and a number for each model. The prefix holds any `~` and any sign."""
        return [
            (column.mark(count) + ("-" if n < 0 else "+" if n and self._is_change else ""), n)
            for column, n in zip(self._columns, count.num_tokens, strict=True)
        ]


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if share < 10 else f"{share:,.0%}"


def dollars(cost: Decimal) -> str:
    """Format a price to the cent, or to three significant digits if that is finer."""
    return f"${abs(cost):.{max(2, 2 - cost.adjusted()) if cost else 2}f}"
