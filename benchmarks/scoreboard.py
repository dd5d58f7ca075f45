"""The rows that have targets, as compact Markdown: omnitok against the fastest agreeing peer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks import markdown, report, targets
from benchmarks.markdown import NOTHING
from benchmarks.models import NAMES, TITLES
from benchmarks.results import OURS, Result, is_ours
from benchmarks.targets import Comparison
from devkit.corpus import KINDS

_SUITE_TITLES = {
    "first-pass": "First pass",
    "startup": "Start-up",
    "short-call": "50-byte call",
    "short-lines": "Batch of lines",
    "decode": "Decode",
    "long-run": "Unbroken megabyte",
    "two-cores": "Two cores",
    "offsets": "Offsets",
    "first-load": "First load",
    "whole-job": "Whole job",
}
_KEY = (
    "A ratio above 1 means that omnitok is ahead of the fastest peer whose ids agree. "
    "It is the median over the rounds, and half of them lie within the brackets. "
    "Ratios in **bold** miss their target."
)


class _Pair(NamedTuple):
    """One comparison on each corpus. Either may not have been run."""

    main: Comparison | None = None
    second: Comparison | None = None

    @property
    def shown(self) -> Comparison:
        return self.main or self.second


def document(results: Sequence[Result]) -> str:
    """Suites without targets follow, with every library's figures."""
    scored = sorted((result for result in results if result.suite in targets.SUITES), key=_order)
    pairs = _pairs(scored)
    grid = [pair for pair in pairs if pair.shown.result.suite == "first-pass"]
    starts = [pair.shown for pair in pairs if pair.shown.result.suite == "startup"]
    rest = [pair for pair in pairs if pair.shown.result.suite not in ("first-pass", "startup")]
    parts = [
        pairs and f"{_tally(pairs)} {_KEY}",
        grid and _grid(grid),
        starts and _start_up(starts),
        rest and markdown.table([_line(pair) for pair in rest]),
        "\n".join(_left_out(scored)),
        *report.sections([result for result in results if result.suite not in targets.SUITES]),
        report.conditions(results),
    ]
    return "\n\n".join(filter(None, parts))


def _order(result: Result) -> tuple[int, int, bool]:
    model = NAMES.index(result.model) if result.model in NAMES else len(NAMES)
    return targets.SUITES.index(result.suite), model, result.label.startswith("list")


def _pairs(results: Sequence[Result]) -> list[_Pair]:
    pairs: dict[object, _Pair] = defaultdict(_Pair)
    for result in results:
        for comparison in targets.comparisons(result):
            key = (*result.key[:3], comparison.unit, is_ours(comparison.rival or ""))
            main, second = pairs[key]
            pairs[key] = _Pair(main, comparison) if result.held_out else _Pair(comparison, second)
    return list(pairs.values())


def _tally(pairs: Sequence[_Pair]) -> str:
    tallies = []
    for which, comparisons in zip(("main", "second"), zip(*pairs, strict=True), strict=True):
        if verdicts := [comparison.met for comparison in comparisons if comparison]:
            tallies.append(f"{verdicts.count(True)} of {len(verdicts)} on the {which} corpus")
    return f"Targets met: {', and '.join(tallies)}."


def _grid(pairs: Sequence[_Pair]) -> str:
    """Models and calls down, kinds of text across."""
    lines: dict[str, dict[str, str]] = defaultdict(lambda: dict.fromkeys(KINDS, NOTHING))
    needed: dict[str, dict[str, None]] = defaultdict(dict)
    for pair in sorted(pairs, key=lambda pair: pair.shown.unit.startswith("warm")):
        result, unit = pair.shown.result, pair.shown.unit
        output, kind = result.label.split(", ")
        title = f"{_model(result)}, {output}{', warm' if unit.startswith('warm') else ''}"
        both = " / ".join(_ratio(comparison) for comparison in pair if comparison)
        lines[title][kind] = f"{both} ({_ours(pair.shown)}; {_theirs(pair.shown)})"
        needed[title][f"{pair.shown.target:g}×"] = None
    table = [
        {"First pass": title, **line, "Target": ", ".join(needed[title])}
        for title, line in lines.items()
    ]
    caption = (
        "A cell has the ratio (after a slash, on the second corpus), then omnitok's MB/s and the "
        "peer's."
    )
    return f"{caption}\n\n{markdown.table(table)}"


def _start_up(comparisons: Sequence[Comparison]) -> str:
    lines = [
        {
            "Start to first count": _model(time.result),
            "omnitok, ms": _ours(time),
            "Fastest peer": _theirs(time),
            "Ratio": _ratio(time),
            "Target": f"{time.target:g}×",
            "omnitok, MB": _ours(memory),
            "That peer, MB": markdown.figure(memory.result.figure(memory.rival, memory.unit)),
            "Met": _verdict(time.met and memory.met),
        }
        for time, memory in zip(comparisons[::2], comparisons[1::2], strict=True)
    ]
    return markdown.table(lines)


def _line(pair: _Pair) -> dict[str, str]:
    shown, result = pair.shown, pair.shown.result
    return {
        "Row": f"{_SUITE_TITLES[result.suite]}: {_model(result)}, {result.label}",
        "omnitok": f"{_ours(shown)} {shown.unit}",
        "Against": _theirs(shown),
        "Ratio": _ratio(pair.main),
        "Target": f"{shown.target:g}×",
        "Met": _verdict(shown.met),
        "Second corpus": _ratio(pair.second),
    }


def _left_out(results: Sequence[Result]) -> Iterator[str]:
    """Each library whose figures did not count somewhere, with why and where."""
    rows, affected = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for result in results:
        corpus = " on the second corpus" if result.held_out else ""
        group = f"{_model(result)}{corpus}"
        row = f"{_SUITE_TITLES[result.suite].lower()}: {result.label}"
        rows[group].append(row)
        for name, cell in result.cells.items():
            if cell.problem:
                affected[name, cell.problem][group].append(row)
    for (name, problem), groups in affected.items():
        places = (
            group if hit == rows[group] else f"{group} ({'; '.join(hit)})"
            for group, hit in groups.items()
        )
        yield f"- Not counted: {name} ({problem}) on {', '.join(places)}."


def _model(result: Result) -> str:
    return TITLES.get(result.model, result.model)


def _ours(comparison: Comparison) -> str:
    cell = comparison.result.cells.get(OURS)
    figure = markdown.figure(comparison.result.figure(OURS, comparison.unit))
    return cell.problem if cell and cell.problem else figure


def _theirs(comparison: Comparison) -> str:
    if comparison.rival is None:
        return "no peer"
    name = comparison.rival.removeprefix(f"{OURS}-").replace("one-core", "one core")
    return f"{name} {markdown.figure(comparison.result.figure(comparison.rival, comparison.unit))}"


def _ratio(comparison: Comparison | None) -> str:
    if comparison is None:
        return NOTHING
    text = markdown.times(comparison.ratio)
    text = f"**{text}**" if comparison.met is False else text
    spread = comparison.result.spread(comparison.rival, comparison.unit)
    return f"{text} [{markdown.spread(spread)}]" if spread else text


def _verdict(met: bool | None) -> str:
    return {True: "yes", False: "**no**", None: NOTHING}[met]
