"""`--field`, with which `count` and `encode` work on a data set, through `omnitok.dataset`."""

from __future__ import annotations

import contextlib
import sys

from omnitok.cli import options, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator

    from distributed import Client

    from omnitok.dataset import Summary

#: The options that mean something only for a data set.
_OWN = {"scheduler", "output", "dtype", "eos"}
#: Those of other inputs that apply to a data set too.
_SHARED = {
    *["field", "paths", "json", "budget", "parse_special", "add_special_tokens", "models"],
    *["estimate", "revision", "refresh", "download_dir", "mode", "pattern", "backend"],
}
_CONNECT_SECONDS = 10


def add_options(parser: ArgumentParser, *, writes_shards: bool = False) -> None:
    add = parser.add_argument_group("data sets").add_argument
    add("--field", metavar="NAME", help="read this column of Parquet or JSON Lines files")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    if writes_shards:
        add("-o", "--output", metavar="FOLDER", help="where the shards go")
        add("--dtype", metavar="TYPE", help="of the ids (default: uint16 if they fit, else uint32)")
        add("--no-eos", dest="eos", action="store_false", help="do not end each row with EOS")


def is_given(arguments: Namespace) -> bool:
    """Whether the inputs are a data set. Options that do not suit the answer are refused."""
    parser = arguments.parser
    for action in parser._actions:
        if getattr(arguments, action.dest, action.default) == action.default:
            continue
        if arguments.field is None and action.dest in _OWN:
            parser.error(f"{action.option_strings[-1]} needs --field")
        if arguments.field is not None and action.dest not in _OWN | _SHARED:
            parser.error(f"{action.option_strings[-1]} does not go with --field")
    return arguments.field is not None


def run(arguments: Namespace) -> int:
    from omnitok import dataset

    if "-" in arguments.paths:
        arguments.parser.error("--field reads files or folders, not standard input")
    if arguments.command == "encode" and arguments.output is None:
        arguments.parser.error("--field needs -o FOLDER, for the shards")
    if len(arguments.models or ()) > 1:
        arguments.parser.error("--field takes one model")
    budget = getattr(arguments, "budget", None)
    if not isinstance(budget, int | None):
        arguments.parser.error("with --field, --budget is a number of tokens")
    model = options.load_model(arguments)
    with _client(arguments.scheduler) as client:
        job = {"field": arguments.field, "model": model, "client": client}
        job |= options.special_tokens(arguments)
        if arguments.command == "encode":
            job |= {"dtype": arguments.dtype, "eos": arguments.eos}
            summary = dataset.encode(arguments.paths, arguments.output, **job)
        else:
            summary = dataset.count(arguments.paths, **job)
    with contextlib.suppress(BrokenPipeError):
        _write(summary, arguments)
    if summary.null_rows:
        share = f"{summary.null_rows:,} of {output.counted(summary.rows, 'row')}"
        verb = "has" if summary.null_rows == 1 else "have"
        output.report(f"{share} {verb} null for {arguments.field!r}")
    if budget is not None and summary.num_tokens > budget:
        excess = f"{summary.num_tokens - budget:,} over the budget of {budget:,}"
        output.report(f"{output.counted(summary.num_tokens, 'token')}: {excess}")
        return output.OVER_BUDGET
    return 0


@contextlib.contextmanager
def _client(address: str | None) -> Iterator[Client | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'omnitok[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise OSError(f"no Dask scheduler answers at {address}; check its address") from None
    with client:
        yield client


def _write(summary: Summary, arguments: Namespace) -> None:
    if arguments.json:
        output.write_json(vars(summary))
        return
    mark = "" if summary.exact else "~"
    if not sys.stdout.isatty():
        output.write_line(f"{mark}{summary.num_tokens}")
        return
    tokens, rows = output.counted(summary.num_tokens, "token"), output.counted(summary.rows, "row")
    output.write_line(output.paint(f"{mark}{tokens} in {rows}", output.BOLD))
    if lengths := summary.percentiles:
        names = {0: "least", 50: "median", 90: "90%", 99: "99%", 100: "most"}
        figures = ", ".join(f"{name} {lengths[percent]:,}" for percent, name in names.items())
        output.write_line(f"tokens in a row: {figures}")
    if summary.shards:
        shards = output.counted(len(summary.shards), "shard")
        earlier = f", {summary.skipped:,} of them from an earlier run" if summary.skipped else ""
        output.write_line(f"{shards} in {output.one_line(arguments.output)}{earlier}")
