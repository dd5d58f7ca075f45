"""`omnitok models`: the names that the catalog knows."""

from argparse import ArgumentParser, Namespace
from typing import Any

from omnitok._fallback import catalog
from omnitok.cli import options
from omnitok.cli.output import BOLD, report, write_json
from omnitok.cli.table import write_table
from omnitok.loading.backend import forced_backend, native_failure


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", default="", metavar="WORD", help="filter names by WORD")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """List the models that are known by name, each with its encoding and its context window."""
    listed = [model for model in known() if arguments.word.lower() in model["name"]]
    if arguments.json:
        write_json(listed)
    elif listed:
        rows = [[(heading, BOLD) for heading in ("model", "encoding", "context window", "")]]
        for model in listed:
            window = f"{model['context_window']:,}" if model["context_window"] else "-"
            inexact = "estimate" if _is_native() else "needs the native backend"
            remark = "" if model["exact"] else inexact
            rows.append([(text, "") for text in (model["name"], model["encoding"], window, remark)])
        write_table(rows, left_columns=2)
    else:
        report(f"no name holds {arguments.word!r}; -m also takes a Hub repository, a path or a URL")
    return 0


def known() -> list[dict[str, Any]]:
    """Each name that the backend knows, in order, with its entry in the catalog."""
    return _native_models() if _is_native() else _fallback_models()


def _is_native() -> bool:
    return forced_backend() in ("auto", "native") and native_failure() is None


def _native_models() -> list[dict[str, Any]]:
    from omnitok._native import catalog_entry, catalog_names

    return [{"name": name, **entry} for name in catalog_names() if (entry := catalog_entry(name))]


def _fallback_models() -> list[dict[str, Any]]:
    return [
        {"name": name, **entry._asdict(), "context_window": catalog.context_window(name)}
        for name in sorted(catalog.names())
        if (entry := catalog.find(name)) and entry.encoding
    ]
