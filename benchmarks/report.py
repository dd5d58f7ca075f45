"""Every library's figures as Markdown: a table for each suite and unit."""

from collections.abc import Iterator, Sequence

from benchmarks import markdown, suites
from benchmarks.markdown import NOTHING
from benchmarks.results import OURS, Cell, Result, ratio


def document(results: Sequence[Result]) -> str:
    return "\n\n".join([*sections(results), conditions(results)])


def sections(results: Sequence[Result]) -> Iterator[str]:
    for name in dict.fromkeys(result.suite for result in results):
        own = [result for result in results if result.suite == name]
        yield f"## {name}\n\n{suites.summary(name)}"
        for unit in dict.fromkeys(unit for result in own for unit in result.units):
            yield markdown.table([_line(r, own, unit) for r in own if unit in r.units])
        if notes := list(dict.fromkeys(note for result in own for note in _notes(result))):
            yield "\n".join(notes)


def conditions(results: Sequence[Result]) -> str:
    """What a reader needs to reproduce the tables. Unlike runs get a line each."""
    versions = dict.fromkeys(
        f"{name.partition('-')[0]} {cell.version}"
        for result in results
        for name, cell in result.cells.items()
    )
    runs = dict.fromkeys(result.conditions for result in results)
    return "\n".join(f"- {line}." for line in (", ".join(versions), *runs))


def _line(result: Result, others: Sequence[Result], unit: str) -> dict[str, str]:
    """A row's text, by column heading."""
    corpus = ", second corpus" if result.held_out else ""
    line = {unit: f"{result.model}, {result.label}{corpus}"}
    line |= {name: NOTHING for other in others for name in other.cells}
    line |= {name: _figure(cell, unit) for name, cell in result.cells.items()}
    best = result.best_peer(unit)
    line["best peer"] = best or NOTHING
    line["against it"] = markdown.times(result.ratio(best, unit))
    line["spread"] = markdown.spread(result.spread(best, unit))
    line["against tiktoken"] = markdown.times(result.ratio("tiktoken", unit))
    for other in others:
        if other.key == (result.suite, result.model, result.baseline, result.held_out):
            own = ratio(result.figure(OURS, unit), other.figure(OURS, unit), unit)
            line["own speed-up"] = markdown.times(own)
    return line


def _figure(cell: Cell, unit: str) -> str:
    """A figure in brackets is from an earlier run."""
    if cell.samples:
        figure = markdown.figure(cell.median(unit))
    elif cell.earlier:
        figure = f"({markdown.figure(cell.earlier[unit])})"
    else:
        return cell.problem or NOTHING
    return f"{figure}, {cell.problem}" if cell.problem else figure


def _notes(result: Result) -> Iterator[str]:
    for name, cell in result.cells.items():
        if cell.detail:
            yield f"- {result.model}: {name} {cell.problem} (`{cell.detail}`)."
