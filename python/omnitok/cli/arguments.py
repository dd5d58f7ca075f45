"""The list of subcommands, and the parser that picks one. Only that one's module is imported."""

from __future__ import annotations

import argparse
import functools
import os
import re

import omnitok
from omnitok.cli.output import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Sequence
    from typing import Any, NoReturn

#: Each subcommand is the module `omnitok.cli.NAME`. It has `add_options(parser)`, and
#: `run(arguments)`, which returns the exit status. `options.py` has the options that they share.
COMMANDS = {
    "count": "count the tokens of files, folders or standard input",
    "encode": "print the token ids of each input, one line for each",
    "decode": "print the text of the ids in each input",
    "truncate": "print as much of each input as fits in a number of tokens",
    "chunk": "split each input into chunks that fit, as JSON Lines",
    "request": "count a request to a model and show where its tokens go, or trim it",
    "instructions": "count the files that coding agents load at their start, such as CLAUDE.md",
    "show": "show where each token of a text begins and ends",
    "models": "list the models that are known by name",
    "lsp": "run a language server on standard input and output",
    "completion": "print a script that makes a shell complete commands, options and models",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # argparse makes a formatter for each option, and one with no width imports `shutil`.
        formatter = functools.partial(argparse.HelpFormatter, width=_help_width())
        super().__init__(formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        super().error(one_line(message))


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(f"omnitok {omnitok.__version__}")
        parser.exit()


def build_parser(commands: Container[str]) -> argparse.ArgumentParser:
    """Build a parser that lists every subcommand, and has the options of those in `commands`."""
    parser = _Parser(
        prog="omnitok",
        description="Count, encode and trim text for a language model.",
        epilog="The exit status is 0 on success, 1 if a budget is exceeded, and 2 after an error.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        subparser = subparsers.add_parser(name, help=summary, description=description)
        if name in commands:
            module = __import__(f"omnitok.cli.{name}", fromlist=["run"])
            module.add_options(subparser)
            subparser.set_defaults(run=module.run, parser=subparser)
    return parser


def parse(argv: Sequence[str]) -> tuple[Callable[[argparse.Namespace], int], argparse.Namespace]:
    """Return the subcommand and its arguments, or print the usage and exit with status 2."""
    parser = build_parser(argv[:1])
    if argv and argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"):
        parser.error("the command comes first, as in: omnitok count -m gpt-4 notes.txt")
    # argparse leaves paths unparsed if an option separates them from earlier paths.
    arguments, rest = parser.parse_known_args(argv)
    if unknown := [word for word in rest if "paths" not in arguments or re.match("-.", word)]:
        arguments.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if "paths" in arguments:
        default = "-" if getattr(arguments, "diff", None) is None else "."
        arguments.paths = [*arguments.paths, *rest] or [default]
    return arguments.run, arguments


def _help_width() -> int:
    try:
        return (os.get_terminal_size().columns or 80) - 2
    except OSError:
        return 78
