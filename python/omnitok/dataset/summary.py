"""What a job found. Rows are kept as a histogram of lengths, which adds up across inputs."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections import Counter
from typing import Any, NamedTuple

_PERCENTILES = (0, 25, 50, 75, 90, 95, 99, 100)


class Row(NamedTuple):
    """A row of a file, and its number of tokens if that is known."""

    path: str
    row: int
    """Its number in the file, counted from 1."""
    line: int | None
    """The line on which it starts, in a JSON Lines or CSV file."""
    num_tokens: int = 0

    @property
    def place(self) -> str:
        """The row's name for a message, with its line number if that differs from the row's."""
        name = "standard input" if self.path == "-" else self.path
        line = "" if self.line in (None, self.row) else f" (line {self.line})"
        return f"{name}, row {self.row}{line}"


@dataclasses.dataclass
class Tally:
    """The figures of some rows."""

    rows_by_length: Counter[int] = dataclasses.field(default_factory=Counter)
    null_rows: int = 0
    has_chats: bool = False
    trained_tokens: int | None = 0
    """This is `None` if it is unknown for some chat."""
    exact: bool = True
    over_budget: list[Row] = dataclasses.field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.rows_by_length.total() + self.null_rows

    @property
    def num_tokens(self) -> int:
        return sum(length * rows for length, rows in self.rows_by_length.items())

    def percentiles(self) -> dict[int, int]:
        """Return each percentile by the nearest rank, so that it is some row's length."""
        lengths = sorted(self.rows_by_length)
        if not lengths:
            return {}
        ranks = list(itertools.accumulate(self.rows_by_length[length] for length in lengths))
        return {p: lengths[bisect.bisect_left(ranks, p * ranks[-1] / 100)] for p in _PERCENTILES}

    def add(self, other: Tally) -> None:
        self.rows_by_length.update(other.rows_by_length)
        self.null_rows += other.null_rows
        self.has_chats |= other.has_chats
        self.exact &= other.exact
        self.over_budget += other.over_budget
        if self.trained_tokens is not None and other.trained_tokens is not None:
            self.trained_tokens += other.trained_tokens
        else:
            self.trained_tokens = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """The size of a data set."""

    rows: int
    """The number of rows, the null ones included."""
    null_rows: int
    num_tokens: int
    """From `encode`, this is the number of ids in the shards, which includes each row's EOS."""
    percentiles: dict[int, int]
    """The percentiles of row length, without null rows: 0 is the shortest, 100 the longest."""
    exact: bool
    """False if the counts are estimates."""
    trained_tokens: int | None = None
    """For chats, the number of tokens in the replies that are trained on."""
    lengths: tuple[tuple[int, int], ...] = dataclasses.field(default=(), repr=False)
    """Pairs of a row length in tokens and the number of rows that have it, shortest first."""
    over_budget: tuple[Row, ...] = ()
    """From `count`, the rows that have more tokens than `budget_each`."""
    left_out: tuple[str, ...] = ()
    """The paths in the named folders that were not read."""
    shards: tuple[str, ...] = ()
    """From `encode`, the path of each input's `.bin` file."""
    skipped: int = 0
    """How many of those shards an earlier run had finished."""


def summarize(total: Tally, **more: Any) -> Summary:
    """Return the summary of a whole job. `more` has the fields that a tally lacks."""
    return Summary(
        rows=total.rows,
        null_rows=total.null_rows,
        num_tokens=total.num_tokens,
        percentiles=total.percentiles(),
        exact=total.exact,
        trained_tokens=total.trained_tokens if total.has_chats else None,
        lengths=tuple(sorted(total.rows_by_length.items())),
        over_budget=tuple(total.over_budget),
        **more,
    )
