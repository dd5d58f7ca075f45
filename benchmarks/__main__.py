"""Measure omnitok against its peers, and print Markdown tables.

Exit status: 1 if omnitok failed or its ids were not the judge's, 2 if the run could not be set up.
"""

import argparse
import sys
from pathlib import Path

from benchmarks import corpus, report
from benchmarks.debian import DownloadError
from benchmarks.libraries import LIBRARIES, TOKENIZERS_0_23, InstallError, upgrade_peers
from benchmarks.models import ENCODINGS, NAMES, Model
from benchmarks.rounds import measure
from benchmarks.rows import Workload
from benchmarks.suites import SUITES
from tests.material import seed_tiktoken


def main() -> int:
    options = _parse_options()
    try:
        return _run(options)
    except (DownloadError, InstallError) as error:
        print(error, file=sys.stderr)
        return 2


def _run(options: argparse.Namespace) -> int:
    libraries = [library for name, library in LIBRARIES.items() if name in options.libraries]
    workload = Workload(options.megabytes, options.held_out)
    if options.upgrade_peers:
        upgrade_peers()
    seed_tiktoken()
    print(report.conditions(libraries, workload, options.rounds), flush=True)

    failures = []
    for name in options.suites or SUITES:
        results = []
        for model in options.models:
            for row in SUITES[name].rows(workload):
                title = f"{name}: {model.label}, {row.label}"
                if sys.stderr.isatty():
                    print(title, file=sys.stderr)
                result = measure(
                    row, model, libraries, rounds=options.rounds, timeout=options.timeout
                )
                results.append(result)
                if result.fails:
                    failures.append(title)
        print(report.section(name, _summary(name), results, libraries), flush=True)

    for title in failures:
        print(f"omnitok did not match the judge on {title}", file=sys.stderr)
    return 1 if failures else 0


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:12}{_summary(name)}" for name in SUITES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", type=_suite, metavar="SUITE", help="default: all of them")
    add(
        "--libraries",
        nargs="+",
        choices=LIBRARIES,
        default=[name for name in LIBRARIES if name != TOKENIZERS_0_23.name],
        metavar="NAME",
        help=f"of {', '.join(LIBRARIES)}; default: all but the last, which is very slow",
    )
    add(
        "--models",
        nargs="+",
        type=_model,
        default=[Model(name) for name in ENCODINGS],
        metavar="NAME",
        help=f"of {', '.join(NAMES)} (default: the first two), or the path of a tokenizer.json",
    )
    add(
        "--megabytes",
        type=float,
        default=corpus.TUNING_MEGABYTES,
        help="text of each kind (default: %(default)s)",
    )
    add("--rounds", type=int, default=3, help="samples for each median (default: %(default)s)")
    add("--timeout", type=float, default=60, help="seconds for a process (default: %(default)s)")
    add("--held-out", action="store_true", help="confirm figures on the second corpus")
    add("--upgrade-peers", action="store_true", help="first install the peers' newest versions")
    options = parser.parse_args()
    if min(options.megabytes, options.rounds, options.timeout) <= 0:
        parser.error("--megabytes, --rounds and --timeout must be positive")
    if sys.platform != "linux":
        parser.error("pinning a process to a core needs Linux")
    return options


def _summary(suite: str) -> str:
    return (SUITES[suite].__doc__ or "").partition("\n")[0]


def _suite(name: str) -> str:
    if name not in SUITES:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(SUITES)}")
    return name


def _model(name: str) -> Model:
    if name in NAMES:
        return Model(name)
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name!r} is not {', '.join(NAMES)} or a file")
    return Model(str(Path(name).absolute()))


if __name__ == "__main__":
    sys.exit(main())
