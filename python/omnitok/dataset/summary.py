"""What a job found. Rows are kept as a histogram of lengths, which adds up across inputs."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable

_PERCENTILES = (0, 25, 50, 75, 90, 95, 99, 100)


@dataclasses.dataclass
class Lengths:
    """How many rows have each number of tokens, and how many are null."""

    rows_by_length: Counter[int] = dataclasses.field(default_factory=Counter)
    null_rows: int = 0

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

    def add(self, other: Lengths) -> None:
        self.rows_by_length.update(other.rows_by_length)
        self.null_rows += other.null_rows

    @staticmethod
    def sum(parts: Iterable[Lengths]) -> Lengths:
        total = Lengths()
        for part in parts:
            total.add(part)
        return total


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """The size of a data set."""

    rows: int
    """All rows, the null ones included."""
    null_rows: int
    num_tokens: int
    """From `encode`, the number of ids in the shards, which includes each row's EOS."""
    percentiles: dict[int, int]
    """The lengths of the rows that are not null: 0 is the least, 50 the median, 100 the most."""
    exact: bool
    shards: tuple[str, ...] = ()
    """From `encode`, the path of each input's `.bin` file."""
    skipped: int = 0
    """How many of those an earlier run had finished."""

    @classmethod
    def _of(
        cls, lengths: Lengths, exact: bool, shards: Iterable[str] = (), skipped: int = 0
    ) -> Summary:
        return cls(
            rows=lengths.rows,
            null_rows=lengths.null_rows,
            num_tokens=lengths.num_tokens,
            percentiles=lengths.percentiles(),
            exact=exact,
            shards=tuple(shards),
            skipped=skipped,
        )
