"""Measure a row for every library, and check their outputs.

A machine's speed drifts, so the libraries take turns within each round, a different one going
first each time. Only ratios within a row mean anything.
"""

from collections.abc import Sequence

from benchmarks import checks
from benchmarks.errors import ProcessError
from benchmarks.models import Model
from benchmarks.results import Cell, is_ours, merit
from benchmarks.rows import Row, Turn
from benchmarks.timings import Figures
from devkit.peers import Library

# A peer is dropped below this share of the fastest peer's speed. Figures from an earlier run were
# taken in other conditions, so they get a wider margin.
_CLOSE_IN_THIS_RUN = 0.6
_CLOSE_IN_AN_EARLIER_RUN = 0.45

_CPU_SECONDS_OF_A_PEER = 30
_CPU_SECONDS_OF_OURS_OR_A_REFERENCE = 120


def measure(row: Row, model: Model, libraries: Sequence[Library], rounds: int) -> dict[str, Cell]:
    """Each library's samples, by its name."""
    right_digest = _right_digest(row, model)
    modules = {library.module for library in libraries}
    entrants = [*libraries, *(variant for variant in row.variants if variant.module in modules)]
    turns = {
        library.name: Turn(library, model, _cpu_seconds(library), check=True)
        for library in entrants
        if model.runs_on(library) and (row.has_peers or is_ours(library.name))
    }
    cells = {name: _checked(row, turn, right_digest) for name, turn in turns.items()}

    names = [name for name, cell in cells.items() if cell.problem is None]
    if row.drop_slow == "at once":
        figures = {name: cells[name].earlier or cells[name].samples[0] for name in names}
        names = _contenders(figures, _CLOSE_IN_AN_EARLIER_RUN)
    for finished_rounds in range(rounds):
        for name in names:
            # A check that was made in this run is the library's first sample.
            if len(cells[name].samples) == finished_rounds:
                _add_sample(row, turns[name]._replace(check=False), cells[name])
        names = [name for name in names[1:] + names[:1] if cells[name].problem is None]
        if row.drop_slow != "never":
            figures = {name: _best_figures(cells[name]) for name in names}
            names = _contenders(figures, _CLOSE_IN_THIS_RUN)
    return cells


def _cpu_seconds(library: Library) -> int:
    return _CPU_SECONDS_OF_OURS_OR_A_REFERENCE if is_ours(library.name) else _CPU_SECONDS_OF_A_PEER


def _right_digest(row: Row, model: Model) -> str | None:
    for reference in model.references:
        turn = Turn(reference, model, _CPU_SECONDS_OF_OURS_OR_A_REFERENCE, check=True)
        try:
            return checks.check(row.reference or row.measure, turn)[0].digest
        except ProcessError:
            continue
    return None


def _checked(row: Row, turn: Turn, right_digest: str | None) -> Cell:
    """A cell after its check. omnitok changes while its version does not, so it is checked anew."""
    cell = Cell(turn.library.version())
    try:
        if is_ours(turn.library.name):
            sample, is_new = row.measure(turn), True
        else:
            sample, is_new = checks.check(row.measure, turn)
    except ProcessError as error:
        cell.problem, cell.detail = error.outcome, str(error)
        return cell
    if is_new:
        cell.samples.append(sample.figures)
    else:
        cell.earlier = sample.figures
    if right_digest is None:
        cell.problem, cell.detail = "unchecked", "no reference finished"
    elif sample.digest != right_digest:
        cell.problem = "differs"
    return cell


def _add_sample(row: Row, turn: Turn, cell: Cell) -> None:
    try:
        cell.samples.append(row.measure(turn).figures)
    except ProcessError as error:
        cell.problem, cell.detail = error.outcome, str(error)


def _best_figures(cell: Cell) -> Figures:
    """No library is dropped for less than its best, in this run or an earlier one."""
    samples = [*cell.samples, *filter(None, [cell.earlier])]
    return {
        unit: max((sample[unit] for sample in samples), key=lambda figure: merit(figure, unit))
        for unit in samples[0]
    }


def _contenders(figures: dict[str, Figures], share: float) -> list[str]:
    """omnitok, and the peers that reach `share` of the best peer's merit in some unit."""
    peers = [figures[name] for name in figures if not is_ours(name)]

    def is_close(figure: float, unit: str) -> bool:
        return merit(figure, unit) >= share * max(merit(peer[unit], unit) for peer in peers)

    return [
        name
        for name, own in figures.items()
        if is_ours(name) or any(is_close(figure, unit) for unit, figure in own.items())
    ]
