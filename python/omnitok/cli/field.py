"""`--field`, with which `count` and `encode` work on a data set, through `omnitok.dataset`."""

from __future__ import annotations

import contextlib
import warnings

from omnitok.cli import options, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator
    from typing import Any

    from distributed import Client

    from omnitok import Tokenizer
    from omnitok.dataset import Summary

#: The options that mean something only for a data set.
_OWN = {"scheduler", "output", "dtype", "eos"}
#: The options of other inputs that apply to a data set too.
_SHARED = {
    *["field", "paths", "encoding", "json", "cost", "budget", "budget_each", "context_window"],
    *["parse_special", "add_special_tokens", "models", "estimate", "revision", "refresh"],
    *["download_dir", "mode", "pattern", "backend"],
}
_CONNECT_SECONDS = 10


def add_options(parser: ArgumentParser, *, writes_shards: bool = False) -> None:
    add = parser.add_argument_group("data sets").add_argument
    summary = "read this column or key of each row, which holds a text or a chat"
    add("--field", action="append", metavar="NAME", help=summary)
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    if writes_shards:
        add("-o", "--output", metavar="FOLDER", help="write the shards into this folder")
        add("--dtype", metavar="TYPE", help="the ids' type (default: uint16 or uint32, as needed)")
        add("--no-eos", dest="eos", action="store_false", help="do not end each text with EOS")


def is_given(arguments: Namespace) -> bool:
    """Return whether the inputs are a data set, and refuse the options that do not apply."""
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
    from omnitok.cli.data_summary import Report

    if arguments.command == "encode" and arguments.output is None:
        arguments.parser.error("--field needs -o FOLDER, for the shards")
    if len(arguments.field) > 1:
        arguments.parser.error("--field takes one field; run the command once for each")
    if len(arguments.models or ()) > 1:
        arguments.parser.error("--field takes one model")
    tokenizer = options.load_model(arguments)
    report = Report(tokenizer, arguments)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        summary = _run_job(tokenizer, report.budget_each, arguments)
    status = report.write(summary)
    for warning in caught:
        output.report(str(warning.message))
    return status


def _run_job(tokenizer: Tokenizer, budget_each: int | None, arguments: Namespace) -> Summary:
    from omnitok import dataset

    with _client(arguments.scheduler) as client:
        job: dict[str, Any] = {"field": arguments.field[0], "model": tokenizer, "client": client}
        job |= {"encoding": arguments.encoding, **options.special_tokens(arguments)}
        if arguments.command == "count":
            return dataset.count(arguments.paths, budget_each=budget_each, **job)
        job |= {"dtype": arguments.dtype, "eos": arguments.eos}
        return dataset.encode(arguments.paths, arguments.output, **job)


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
