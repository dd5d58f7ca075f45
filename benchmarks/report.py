"""Results as Markdown. In every ratio, more than 1 means that omnitok is ahead."""

import os
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import corpus
from benchmarks.libraries import OMNITOK, TIKTOKEN, Library
from benchmarks.rounds import Result
from benchmarks.rows import Workload

_NOTHING = "-"
_TIMES = "\N{MULTIPLICATION SIGN}"


def conditions(libraries: Sequence[Library], workload: Workload, rounds: int) -> str:
    """What a reader needs to reproduce the tables."""
    versions = ", ".join(f"{library.module} {library.version()}" for library in libraries)
    which = "held-out corpus" if workload.held_out else "corpus"
    return (
        "# Benchmark\n\n"
        f"- Machine: {_processor()}, {len(os.sched_getaffinity(0))} cores, "
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}\n"
        f"- Libraries: {versions}\n"
        f"- Text: up to {workload.megabytes:g} MB of each kind, {which} `{corpus.fingerprint()}`\n"
        f"- Rounds: {rounds}. Figures are medians; a ratio above 1 means that omnitok is ahead\n"
    )


def section(name: str, summary: str, results: list[Result], libraries: Sequence[Library]) -> str:
    """One suite: a table for each unit that it measures, and what went wrong."""
    samples = (s for result in results for cell in result.cells.values() for s in cell.samples)
    units = dict.fromkeys(unit for sample in samples for unit in sample.figures)
    tables = [_markdown([_line(r, results, libraries, unit) for r in results]) for unit in units]
    notes = "\n".join(note for result in results for note in _notes(result))
    return "\n\n".join(filter(None, [f"## {name}", summary, *tables, notes])) + "\n"


def _line(
    result: Result, results: list[Result], libraries: Sequence[Library], unit: str
) -> dict[str, str]:
    """A row's text, by column heading."""
    line = {unit: _title(result)}
    line |= {library.name: _figure(result, library, unit) for library in libraries}
    best = _best_peer(result, unit)
    line["best peer"] = best.name if best else _NOTHING
    if OMNITOK in libraries:
        if TIKTOKEN in libraries:
            line["vs tiktoken"] = _ratio(result, result, TIKTOKEN, unit)
        line["vs best peer"] = _ratio(result, result, best, unit)
        for other in results:
            if (other.model, other.label) == (result.model, result.baseline):
                line["own speed-up"] = _ratio(result, other, OMNITOK, unit)
    return line


def _title(result: Result) -> str:
    return f"{result.model.label}, {result.label}"


def _figure(result: Result, library: Library, unit: str) -> str:
    cell = result.cells.get(library)
    if cell is None:
        return _NOTHING
    if cell.error is not None:
        return cell.error.outcome
    median = cell.median(unit)
    figure = f"{median:,.0f}" if median >= 100 else f"{median:#.3g}"
    if result.right_digest is None:
        return f"{figure} (unchecked)"
    return figure if result.agrees(library) else f"{figure} (differs)"


def _merit(result: Result, library: Library, unit: str) -> float:
    """A library's figure, turned so that more is better."""
    median = result.cells[library].median(unit)
    return median if unit.endswith("/s") else 1 / median


def _best_peer(result: Result, unit: str) -> Library | None:
    peers = [library for library in result.cells if library != OMNITOK and result.agrees(library)]
    return max(peers, key=lambda peer: _merit(result, peer, unit), default=None)


def _ratio(ours: Result, theirs: Result, rival: Library | None, unit: str) -> str:
    if rival is None or not (ours.agrees(OMNITOK) and theirs.agrees(rival)):
        return _NOTHING
    return f"{_merit(ours, OMNITOK, unit) / _merit(theirs, rival, unit):.2f}{_TIMES}"


def _notes(result: Result) -> Iterator[str]:
    if result.right_digest is None:
        yield f"- {_title(result)}: no judge finished, so nothing was checked."
    for library, cell in result.cells.items():
        if cell.error is not None:
            yield f"- {_title(result)}: {library.name} {cell.error.outcome} (`{cell.error}`)."


def _markdown(lines: list[dict[str, str]]) -> str:
    """A table whose columns also line up in a terminal."""
    headings = list(dict.fromkeys(heading for line in lines for heading in line))
    body = [[line.get(heading, _NOTHING) for heading in headings] for line in lines]
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def padded(cells: list[str]) -> str:
        figures = map(str.rjust, cells[1:], widths[1:])
        return f"| {' | '.join([cells[0].ljust(widths[0]), *figures])} |"

    return "\n".join(map(padded, [headings, rule, *body]))


def _processor() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unnamed processor"
