"""Figures, ratios and tables as text."""

import math
from collections.abc import Sequence

NOTHING = "-"


def figure(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(ratio: float | None) -> str:
    """Rounded down, so that a ratio that misses its target never reads as the target."""
    if ratio is None:
        return NOTHING
    digits = 2 if ratio < 10 else 0
    return f"{math.floor(round(ratio * 10**digits, 6)) / 10**digits:.{digits}f}×"


def table(lines: Sequence[dict[str, str]]) -> str:
    """A row for each line, which has its text by heading. Empty columns are left out."""
    headings = list(dict.fromkeys(h for line in lines for h in line))
    headings = [h for h in headings if any(line.get(h, NOTHING) != NOTHING for line in lines)]
    body = [[line.get(heading, NOTHING) for heading in headings] for line in lines]
    rule = "|---" + "|--:" * (len(headings) - 1) + "|"
    heading_row, *rows = (f"| {' | '.join(cells)} |" for cells in (headings, *body))
    return "\n".join([heading_row, rule, *rows])


def spread(quartiles: tuple[float, float] | None) -> str:
    return NOTHING if quartiles is None else "{:.2f} to {:.2f}".format(*quartiles)
