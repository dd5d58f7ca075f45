"""The command line's grammar."""

from __future__ import annotations

import argparse
import codecs
import functools
import os
import re
import sys

import omnitok
from omnitok.cli.output import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, NoReturn

_COMMANDS = {
    "count": "count the tokens of files, folders or standard input",
    "encode": "print the ids of each input on a line",
    "decode": "print the text of the ids in each input",
    "truncate": "print as much of each input as fits in a number of tokens",
    "chunk": "split each input into chunks that fit, as JSON Lines",
    "show": "show the tokens of each input: in colours, or else between bars",
    "models": "list the models that are known by name",
}
_MULTIPLES = {"": 1, "k": 1_000, "m": 1_000_000}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # argparse makes a formatter for each option, and one with no width imports `shutil`.
        formatter = functools.partial(argparse.HelpFormatter, width=_help_width())
        super().__init__(formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        super().error(one_line(message))


class _Version(argparse.Action):
    """argparse's own action wants the version at once, and finding it is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(f"omnitok {omnitok.__version__}")
        parser.exit()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments. If they are wrong, this says so and exits with status 2."""
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(
        prog="omnitok",
        description="Which tokens, and how many?",
        epilog="Exit status: 0 for success, 1 for over --budget, 2 for an error.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = subparsers.add_parser(name, help=summary, description=description)
        if name in argv:
            _add_options(command, name)

    if argv and argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"):
        parser.error("the command comes first, as in: omnitok count -m gpt-4 notes.txt")
    # argparse leaves over the paths that follow an option, if others came before it.
    arguments, rest = parser.parse_known_args(argv)
    if unknown := [word for word in rest if "paths" not in arguments or re.match("-.", word)]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if "paths" in arguments:
        arguments.paths = [*arguments.paths, *rest] or ["-"]
    if "parse_special" in arguments:
        arguments.text_options = {
            "parse_special": arguments.parse_special,
            "add_special_tokens": arguments.add_special_tokens,
        }
    return arguments


def _add_options(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument
    add("--json", action="store_true", help="print JSON")
    if name == "models":
        add("word", nargs="?", default="", metavar="WORD", help="only names that hold this")
        return
    add(
        "paths", nargs="*", metavar="PATH", help="a file or a folder; none, or -, is standard input"
    )
    if name == "count":
        add("--tree", action="store_true", help="group by folder, the largest first")
        add("--budget", type=_amount, metavar="N", help="exit with 1 if the total is over N")
        add("--context-window", type=_amount, metavar="N", help="in place of the model's own")
    if name in ("truncate", "chunk"):
        add(
            "-n", "--max-tokens", type=_amount, required=True, metavar="N", help="such as 500 or 8k"
        )
    if name == "truncate":
        add("--keep", choices=("start", "end", "ends"), default="start", help="default: start")
    if name == "chunk":
        add("--overlap", type=_amount, default=0, metavar="N", help="tokens shared with the last")
    if name == "show":
        add("--ids", action="store_true", help="put each token's id after it")
    if name == "decode":
        add("--skip-special-tokens", action="store_true", help="leave special tokens out")
    else:
        add(
            "--no-parse-special",
            dest="parse_special",
            action="store_false",
            help="read text such as <|endoftext|> as ordinary text",
        )
        add("--add-special-tokens", action="store_true", help="add markers such as BOS")
    _add_model_options(command, is_repeatable=name == "count")
    _add_reading_options(command)


def _add_model_options(command: argparse.ArgumentParser, *, is_repeatable: bool) -> None:
    add = command.add_argument_group("the model").add_argument
    add(
        "-m",
        "--model",
        dest="models",
        action="append",
        metavar="MODEL",
        help="a name, a Hub repository, a path or a URL (default: $OMNITOK_MODEL, else gpt-4o)"
        + ("; repeat it to compare models" if is_repeatable else ""),
    )
    add("--estimate", action="store_true", help="accept a stand-in for an unpublished tokenizer")
    add("--revision", metavar="REF", help="a repository's branch, tag or commit")
    add("--refresh", action="store_true", help="ask the network even for what is cached")
    add("--download-dir", metavar="FOLDER", help="where downloads are kept")
    add("--mode", default="auto", help="what the files hold: hf, mistral, grok2 or deepseek_v32")
    add("--pattern", metavar="REGEX", help="how to split text, for a rank file")
    add("--backend", default="auto", help="native, tiktoken, tokenizers, python or remote")
    add("--base-url", metavar="URL", help="ask this server, with the key in $OMNITOK_API_KEY")
    add("--server", metavar="KIND", help="the kind of server, or a service such as anthropic")


def _add_reading_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading files").add_argument
    add("--encoding", type=_encoding, metavar="NAME", help="such as shift_jis (default: detected)")
    add("--raw", action="store_true", help="keep a BOM and CRLF, and detect no encoding")
    add(
        "--no-ignore",
        dest="use_ignore_files",
        action="store_false",
        help="also read what .gitignore leaves out",
    )


def _help_width() -> int:
    try:
        return (os.get_terminal_size().columns or 80) - 2
    except OSError:
        return 78


def _amount(text: str) -> int:
    if found := re.fullmatch(r"([0-9]{1,9}\.[0-9]{1,2})([km])", text.lower()):
        return round(float(found[1]) * _MULTIPLES[found[2]])
    found = re.fullmatch(r"([0-9]{1,15}|[0-9]{1,3}(?:[,_][0-9]{3}){1,4})([km]?)", text.lower())
    if found is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of tokens, such as 500 or 8k")
    return int(found[1].replace(",", "")) * _MULTIPLES[found[2]]


def _encoding(name: str) -> str:
    try:
        # This refuses codecs such as `hex`, and those that cannot replace a bad byte.
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError):
        cure = "try utf-8, utf-16, cp1252, gb18030 or shift_jis"
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding; {cure}") from None
    return codecs.lookup(name).name
