"""`omnitok truncate`: as much of each input as fits in a number of tokens."""

from argparse import ArgumentParser, Namespace

from omnitok.cli import options
from omnitok.cli.output import write, write_json
from omnitok.cli.reading import Inputs, write_heading


def add_options(parser: ArgumentParser) -> None:
    options.add_max_tokens(parser)
    parser.add_argument(
        "--keep", choices=("start", "end", "ends"), default="start", help="default: start"
    )
    parser.add_argument("--ellipsis", default="", metavar="TEXT", help="mark a cut with this")
    options.add_json(parser)
    options.add_special_tokens(parser)
    options.add_model(parser)
    options.add_inputs(parser)


def run(arguments: Namespace) -> int:
    tokenizer = options.load_model(arguments)
    special = options.special_tokens(arguments)
    inputs = Inputs(arguments)

    def truncate_one(path: str, text: str) -> None:
        kept = tokenizer.truncate(
            text, arguments.max_tokens, keep=arguments.keep, ellipsis=arguments.ellipsis, **special
        )
        if arguments.json:
            about = {"num_tokens": tokenizer.count(kept, **special), "truncated": kept != text}
            write_json({"path": path, "text": kept, **about})
        elif inputs.is_single:
            write(kept.encode())
        else:
            write_heading(path)
            write(kept.removesuffix("\n").encode() + b"\n")

    return inputs.for_each(truncate_one)
