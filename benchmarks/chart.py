"""The README's chart, as SVG: o200k's first pass to a list, and its start-up.

It has no background, and its colours are middle tones that show on both white and black.
The three kinds of text share one scale, and every bar starts at zero.
"""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from benchmarks.models import CHARTED
from benchmarks.results import OURS, Result, merit
from devkit import SetupError

_OUR_COLOUR, _PEER_COLOUR = "#2f7fe0", "#8b949e"
_PLAIN = 'fill="#737c86"'
_HEADING = f'{_PLAIN} font-weight="bold"'
_OURS = f'fill="{_OUR_COLOUR}" font-weight="bold"'
_NAMES_WIDTH, _PANEL_WIDTH, _LONGEST_BAR = 140, 180, 125
_TOP, _LINE_HEIGHT, _BAR_HEIGHT = 54, 26, 16


class _Panel(NamedTuple):
    suite: str
    label: str
    unit: str
    title: str


_PANELS = (
    _Panel("first-pass", "list, code", "MB/s", "Encode code"),
    _Panel("first-pass", "list, prose", "MB/s", "Encode prose"),
    _Panel("first-pass", "list, multi", "MB/s", "Encode multilingual"),
    _Panel("startup", "first count", "ms", "Start to first count"),
)


def draw(results: Sequence[Result]) -> str:
    by_key = {result.key: result for result in results}
    try:
        rows = [by_key[panel.suite, CHARTED, panel.label, False] for panel in _PANELS]
    except KeyError:
        raise SetupError(f"The chart needs a run of first-pass and startup on {CHARTED}.") from None
    figures = [_figures(row, panel.unit) for row, panel in zip(rows, _PANELS, strict=True)]
    names = sorted(rows[0].cells, key=lambda name: (name != OURS, -figures[0].get(name, 0)))
    width = _NAMES_WIDTH + _PANEL_WIDTH * len(_PANELS)
    bottom = _TOP + _LINE_HEIGHT * len(names)

    shapes = [
        _text(4, _baseline(line), f"{name} {rows[0].cells[name].version}", _style(name))
        for line, name in enumerate(names)
    ]
    for index, (panel, own) in enumerate(zip(_PANELS, figures, strict=True)):
        alike = (f for f, other in zip(figures, _PANELS, strict=True) if other.unit == panel.unit)
        largest = max((figure for others in alike for figure in others.values()), default=1)
        shapes += _panel(panel, _NAMES_WIDTH + index * _PANEL_WIDTH, names, own, largest)
    caption = f"{CHARTED} from Python on one core, on text seen for the first time"
    shapes.append(_text(_NAMES_WIDTH, bottom + 20, caption))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" '
            f'viewBox="0 0 {width} {bottom + 30}" role="img" '
            'font-family="Helvetica, Arial, sans-serif" font-size="14">',
            f"<title>The speed of omnitok and its peers: {caption}</title>",
            *shapes,
            "</svg>\n",
        ]
    )


def _figures(result: Result, unit: str) -> dict[str, float]:
    """By library. One that ran in two ways, such as "splintr-bundled", shows its better figure."""
    counted = [(name, cell.median(unit)) for name, cell in result.cells.items() if cell.counts]
    counted.sort(key=lambda entry: merit(entry[1], unit))
    return {name.removesuffix("-bundled"): figure for name, figure in counted}


def _panel(
    panel: _Panel, left: int, names: list[str], figures: dict[str, float], largest: float
) -> Iterator[str]:
    better = "more" if panel.unit.endswith("/s") else "less"
    yield _text(left, 20, panel.title, _HEADING)
    yield _text(left, 39, f"{panel.unit}, {better} is better")
    for line, name in enumerate(names):
        length = _LONGEST_BAR * figures.get(name, 0) / largest
        yield (
            f'<rect x="{left}" y="{_TOP + line * _LINE_HEIGHT}" width="{length:.1f}" '
            f'height="{_BAR_HEIGHT}" fill="{_OUR_COLOUR if name == OURS else _PEER_COLOUR}"/>'
        )
        label = f"{figures[name]:,.0f}" if name in figures else "no result"
        yield _text(left + length + 6, _baseline(line), label, _style(name))
    bottom = _TOP + len(names) * _LINE_HEIGHT - 5
    yield f'<path d="M{left} {_TOP - 5}V{bottom}" stroke="{_PEER_COLOUR}"/>'


def _baseline(line: int) -> int:
    return _TOP + line * _LINE_HEIGHT + _BAR_HEIGHT - 3


def _style(name: str) -> str:
    return _OURS if name == OURS else _PLAIN


def _text(x: float, y: float, text: str, style: str = _PLAIN) -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(text)}</text>'
