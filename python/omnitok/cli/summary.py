"""What `omnitok count` prints: a table for people, and plain lines or JSON for programs."""

from __future__ import annotations

import sys

from omnitok.cli import output
from omnitok.cli.output import BOLD, DIM, RED, counted, one_line
from omnitok.cli.table import write_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from decimal import Decimal

    from omnitok import Tokenizer
    from omnitok.cli.counting import Count
    from omnitok.cli.reading import Inputs
    from omnitok.cli.table import Cell


class Column:
    """One model's total, and the limits that it is held against."""

    def __init__(self, tokenizer: Tokenizer, window: int | None) -> None:
        #: Without a URL's password, since this output ends up in logs.
        self.name = tokenizer._reference.shown()
        self.exact = tokenizer.exact
        self.mark = "" if tokenizer.exact else "~"
        self.window = window
        self.budget: int | None = None
        self.budget_each: int | None = None
        self.total = 0
        self.cost: Decimal | None = None


class Summary:
    """`--top` and `--depth` shorten the list of files. The totals always cover them all."""

    def __init__(
        self, columns: list[Column], counts: list[Count], inputs: Inputs, arguments: Namespace
    ) -> None:
        self._columns = columns
        self._totals = tuple(column.total for column in columns)
        self._file_count = len(counts)
        self._inputs = inputs
        self._arguments = arguments
        self._is_change = arguments.diff is not None
        self._counts = counts
        if arguments.depth is not None:
            from omnitok.cli.tree import summed_at_depth

            self._counts = summed_at_depth(counts, arguments.paths, arguments.depth)

    def write(self) -> None:
        is_single = self._inputs.is_single and not self._is_change
        if self._arguments.json:
            self._write_json()
        elif is_single and self._inputs.failed:
            pass
        elif sys.stdout.isatty():
            self._write_table()
        elif is_single and not self._arguments.cost:
            # One number alone stays a number, for a script to compare.
            figures = [text for text, _ in self._row(self._totals, "", "", "")[:-1]]
            output.write_line(" ".join(figures) if len(figures) > 1 else str(self._totals[0]))
        else:
            lines = [*self._lines(), (self._totals, "total")]
            rows = [self._row(numbers, label, "", "") for numbers, label in lines]
            write_table(rows + self._costs("cost"), gap=" ")

    def _write_json(self) -> None:
        skipped = {"binary": self._inputs.binary_count, "links": self._inputs.link_count}
        records = []
        for index, column in enumerate(self._columns):
            files = [
                {"path": c.path, "num_tokens": c.num_tokens[index], "num_chars": c.num_chars}
                | ({"old_path": c.old_path} if c.old_path else {})
                for c in self._listed()
            ]
            cost = None if column.cost is None else float(column.cost)
            records.append(
                {
                    "model": column.name,
                    "exact": column.exact,
                    "num_tokens": column.total,
                    "context_window": column.window,
                    **({"cost": cost} if self._arguments.cost else {}),
                    "skipped": skipped,
                    "files": files,
                }
            )
        output.write_json(records[0] if len(records) == 1 else records)

    def _write_table(self) -> None:
        names = [one_line(column.name) or "tokens" for column in self._columns]
        lines = self._lines()
        rows = [[*((name, BOLD) for name in names), ("", "")]]
        rows += [self._row(numbers, label, ",", "") for numbers, label in lines]
        if self._file_count != 1 or not lines:
            label = f"total, in {counted(self._file_count, 'file')}"
            rows.append(self._row(self._totals, label, ",", BOLD))
        rows += self._shares("the context window", [column.window for column in self._columns])
        rows += self._shares("the budget", [column.budget for column in self._columns])
        write_table(rows + self._costs("as input, at list price"))

    def _listed(self) -> list[Count]:
        if self._arguments.top is None:
            return self._counts
        by_size = sorted(self._counts, key=lambda count: -abs(count.num_tokens[0]))
        return by_size[: self._arguments.top]

    def _lines(self) -> list[tuple[tuple[int, ...], str]]:
        if self._arguments.tree:
            from omnitok.cli.tree import tree_lines

            return list(tree_lines(self._counts, self._arguments.top))
        return [
            (c.num_tokens, one_line(f"{c.old_path} => {c.path}" if c.old_path else c.path))
            for c in self._listed()
        ]

    def _row(self, numbers: tuple[int, ...], label: str, commas: str, style: str) -> list[Cell]:
        cells = [
            (f"{column.mark}{self._sign(number)}{abs(number):{commas}}", style)
            for column, number in zip(self._columns, numbers, strict=True)
        ]
        return [*cells, (label, style)]

    def _shares(self, name: str, limits: list[int | None]) -> list[list[Cell]]:
        """A row for the share of its limit that each total takes, if any has a limit."""
        if not any(limits):
            return []
        cells = [
            (c.mark + self._sign(c.total) + _percent(abs(c.total) / limit), RED * (c.total > limit))
            if limit
            else ("?", DIM)
            for c, limit in zip(self._columns, limits, strict=True)
        ]
        sizes = [f"{limit:,}" if limit else "unknown" for limit in limits]
        size = sizes[0] if len(set(sizes)) == 1 else " / ".join(sizes)
        return [[*cells, (f"of {name} ({size})", DIM)]]

    def _costs(self, label: str) -> list[list[Cell]]:
        """A row of prices, if any is known."""
        if all(column.cost is None for column in self._columns):
            return []
        cells = [
            ("?", DIM) if c.cost is None else (c.mark + self._sign(c.total) + dollars(c.cost), "")
            for c in self._columns
        ]
        return [[*cells, (label, DIM)]]

    def _sign(self, number: int) -> str:
        return "" if not self._is_change or number == 0 else "+" if number > 0 else "-"


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if share < 10 else f"{share:,.0%}"


def dollars(cost: Decimal) -> str:
    """In cents, or to three digits if that is finer."""
    return f"${abs(cost):.{max(2, 2 - cost.adjusted()) if cost else 2}f}"
