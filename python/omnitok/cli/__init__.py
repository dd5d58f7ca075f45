"""The `omnitok` command: its arguments, and its exit status."""

import argparse
import os
import sys
from collections.abc import Sequence

import omnitok
from omnitok.cli import commands
from omnitok.cli.output import FAILURE, report

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        tokenizer = omnitok.from_pretrained(arguments.model, estimate=arguments.estimate)
        status: int = arguments.run(tokenizer, arguments)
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


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "paths", nargs="*", default=["-"], metavar="PATH", help="none, or -, is standard input"
    )
    shared.add_argument(
        "-m",
        "--model",
        default=os.environ.get("OMNITOK_MODEL") or "gpt-4o",
        help="a model or an encoding (default: $OMNITOK_MODEL, else gpt-4o)",
    )
    shared.add_argument(
        "--estimate", action="store_true", help="accept a stand-in for an unpublished tokenizer"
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
