"""`omnitok models`: the names that the catalog knows."""

from argparse import ArgumentParser, Namespace

from omnitok import _catalog
from omnitok.cli import options
from omnitok.cli.output import BOLD, report, write_json
from omnitok.cli.table import write_table


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", default="", metavar="WORD", help="only names with this")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """List the models that are known by name, each with its encoding and its context window."""
    table = _catalog.table()
    windows = {
        name: int(size) for size, names in table["context_windows"].items() for name in names
    }
    listed = (name for row in table["encodings"].values() for name in row.get("models", ()))
    entries = {
        name: entry
        for name in sorted({*windows, *listed, *table["encodings"]})
        if arguments.word.lower() in name and (entry := _catalog.find(name))
    }
    if arguments.json:
        write_json(
            [
                {"name": name, **entry._asdict(), "context_window": windows.get(name)}
                for name, entry in entries.items()
            ]
        )
    elif entries:
        rows = [[(heading, BOLD) for heading in ("model", "encoding", "context window", "")]]
        for name, (encoding, exact) in entries.items():
            window = f"{windows[name]:,}" if name in windows else "-"
            remark = "" if exact else "needs --estimate"
            rows.append([(text, "") for text in (name, encoding, window, remark)])
        write_table(rows, left_columns=2)
    else:
        report(f"no name holds {arguments.word!r}; -m also takes a Hub repository, a path or a URL")
    return 0
