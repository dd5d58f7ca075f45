"""The `omnitok` command: its arguments, and its exit status."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

import omnitok
from omnitok.cli import commands
from omnitok.cli.output import FAILURE, report

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.run(_load(arguments), arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all that it wants. Keep Python's last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (omnitok.Error, OSError, ValueError) as error:
        report(str(error))
        return FAILURE
    return status


def _load(arguments: argparse.Namespace) -> omnitok.Tokenizer:
    # A server has its own model, and may refuse the name of another.
    is_remote = arguments.base_url is not None or arguments.server is not None
    with warnings.catch_warnings(record=True) as caught:
        tokenizer = omnitok.from_pretrained(
            arguments.model or ("" if is_remote else "gpt-4o"),
            estimate=arguments.estimate,
            base_url=arguments.base_url,
            server=arguments.server,
        )
    for warning in caught:
        report(str(warning.message))
    return tokenizer


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "paths", nargs="*", default=["-"], metavar="PATH", help="none, or -, is standard input"
    )
    shared.add_argument(
        "-m",
        "--model",
        default=os.environ.get("OMNITOK_MODEL"),
        help="a model, an encoding or a path (default: $OMNITOK_MODEL, else gpt-4o)",
    )
    shared.add_argument(
        "--estimate", action="store_true", help="accept a stand-in for an unpublished tokenizer"
    )
    shared.add_argument(
        "--base-url", metavar="URL", help="ask this server, with the key in $OMNITOK_API_KEY"
    )
    shared.add_argument(
        "--server", metavar="KIND", help="the kind of server, or a service such as anthropic"
    )
    shared.add_argument("--json", action="store_true", help="print JSON")

    text = argparse.ArgumentParser(add_help=False, parents=[shared])
    text.add_argument(
        "--no-parse-special",
        dest="parse_special",
        action="store_false",
        help="read text such as <|endoftext|> as ordinary text",
    )
    text.add_argument(
        "--add-special-tokens", action="store_true", help="add the model's markers, such as BOS"
    )

    ids = argparse.ArgumentParser(add_help=False, parents=[shared])
    ids.add_argument("--skip-special-tokens", action="store_true", help="leave special tokens out")

    parser = argparse.ArgumentParser(prog="omnitok", description="Which tokens, and how many?")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for run, options in ((commands.count, text), (commands.encode, text), (commands.decode, ids)):
        command = subparsers.add_parser(
            run.__name__, parents=[options], help=run.__doc__, description=run.__doc__
        )
        command.set_defaults(run=run)
    return parser
