"""Measure omnitok against its peers, save the results, and print them as Markdown.

Exit status: 1 if omnitok failed or its ids were wrong, 2 if the run could not be set up.
"""

import argparse
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import chart, machine, report, results, rounds, scoreboard, suites, targets
from benchmarks.models import NAMES, Model
from benchmarks.results import Result
from benchmarks.rows import Row, Workload
from devkit import SetupError, corpus
from devkit.fixtures import cache_dir, seed_tiktoken
from devkit.peers import LIBRARIES, OMNITOK, TOKENIZERS_0_23, upgrade_peers


def main() -> int:
    options = _parse_options()
    try:
        if options.prepare:
            _prepare(options)
            return 0
        found = results.load(options.results) if options.saved else list(_measure(options))
        if not found:
            raise SetupError("No row matches these suites, --models and --rows.")
        print(report.document(found) if options.details else scoreboard.document(found))
        if options.chart:
            options.chart.write_text(chart.draw(results.load(options.results)), encoding="utf-8")
    except (SetupError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    failures = [result for result in found if result.fails]
    for result in failures:
        title = f"{result.suite}: {result.model}, {result.label}"
        print(f"omnitok did not match the reference on {title}", file=sys.stderr)
    return 1 if failures else 0


def _prepare(options: argparse.Namespace) -> None:
    peers = [LIBRARIES[name] for name in options.libraries if name != OMNITOK.name]
    for _, model, row in _rows(options):
        rounds.measure(row, model, peers, rounds=0)


def _measure(options: argparse.Namespace) -> Iterator[Result]:
    """Each row's result, saved as soon as it is known."""
    libraries = [library for name, library in LIBRARIES.items() if name in options.libraries]
    conditions = _conditions(options)
    for suite, model, row in _rows(options):
        cells = rounds.measure(row, model, libraries, options.rounds)
        result = Result(
            suite, model.label, row.label, options.held_out, cells, row.baseline, conditions
        )
        results.save([result], options.results)
        yield result


def _rows(options: argparse.Namespace) -> Iterator[tuple[str, Model, Row]]:
    """The rows that were asked for, each announced as its turn comes."""
    if options.upgrade_peers:
        upgrade_peers()
    seed_tiktoken()
    started = time.monotonic()
    for suite in options.suites or targets.SUITES:
        for model in options.models or suites.default_models(suite):
            for row in suites.rows(suite, Workload(model, options.megabytes, options.held_out)):
                if options.rows.search(row.label):
                    title = f"{suite}: {model.label}, {row.label}"
                    print(f"{time.monotonic() - started:4.0f} s  {title}", file=sys.stderr)
                    yield suite, model, row


def _conditions(options: argparse.Namespace) -> str:
    which = "second corpus" if options.held_out else "corpus"
    build = f"; omnitok's build `{OMNITOK.build()}`" if OMNITOK.name in options.libraries else ""
    return (
        f"{machine.description()}{build}; {options.megabytes:g} MB of each kind from the {which} "
        f"`{corpus.fingerprint(options.held_out)}`; the median of {options.rounds}"
    )


def _parse_options() -> argparse.Namespace:
    summaries = (f"  {name:15}{suites.summary(name)}" for name in suites.NAMES)
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["suites:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument_group("what to measure").add_argument
    add(
        "suites",
        nargs="*",
        type=_suite,
        metavar="SUITE",
        help=f"default: those with targets, which are {', '.join(targets.SUITES)}",
    )
    add(
        "--models",
        nargs="+",
        type=_model,
        metavar="NAME",
        help=f"of {', '.join(NAMES)}, or the path of a tokenizer.json; "
        "default: all for first-pass and startup, and otherwise the first",
    )
    add("--rows", type=_pattern, default="", metavar="REGEX", help='such as "count, (code|prose)"')
    add(
        "--libraries",
        nargs="+",
        choices=LIBRARIES,
        default=[name for name in LIBRARIES if name != TOKENIZERS_0_23.name],
        metavar="NAME",
        help=f"of {', '.join(LIBRARIES)}; default: all but the last, which is very slow",
    )
    add(
        "--megabytes",
        type=float,
        default=corpus.DEFAULT_MEGABYTES,
        help="text of each kind (default: %(default)s)",
    )
    add("--rounds", type=int, default=7, help="samples for each figure (default: %(default)s)")
    add("--held-out", action="store_true", help="confirm figures on the second corpus")
    add("--prepare", action="store_true", help="only check the peers' ids, to shorten a later run")
    add("--upgrade-peers", action="store_true", help="first install the peers' newest versions")

    add = parser.add_argument_group("what to show").add_argument
    add(
        "--results",
        type=Path,
        default=cache_dir() / "benchmark.json",
        metavar="FILE",
        help="where results are saved; a run replaces only its own rows (default: %(default)s)",
    )
    add("--saved", action="store_true", help="measure nothing, and show all the saved results")
    add("--details", action="store_true", help="show every library's figures")
    add("--chart", type=Path, metavar="FILE", help="also draw the saved results as SVG")

    options = parser.parse_args()
    if min(options.megabytes, options.rounds) <= 0:
        parser.error("--megabytes and --rounds must be positive")
    if sys.platform != "linux" and not options.saved:
        parser.error("pinning a process to a core needs Linux")
    return options


def _suite(name: str) -> str:
    if name not in suites.NAMES:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(suites.NAMES)}")
    return name


def _model(name: str) -> Model:
    if name in NAMES:
        return Model(name)
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name!r} is not {', '.join(NAMES)} or a file")
    return Model(str(Path(name).absolute()))


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regex: {error}") from None


if __name__ == "__main__":
    sys.exit(main())
