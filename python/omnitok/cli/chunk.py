"""`omnitok chunk`: each input in chunks that fit, as JSON Lines."""

from argparse import ArgumentParser, Namespace

from omnitok.cli import options
from omnitok.cli.output import write_json
from omnitok.cli.reading import Inputs


def add_options(parser: ArgumentParser) -> None:
    options.add_max_tokens(parser)
    parser.add_argument(
        "--overlap", type=options.amount, default=0, metavar="N", help="tokens shared with the last"
    )
    parser.add_argument(
        "--format", choices=("text", "markdown"), default="text", help="the structure to follow"
    )
    options.add_json(parser)
    options.add_special_tokens(parser)
    options.add_model(parser)
    options.add_inputs(parser)


def run(arguments: Namespace) -> int:
    tokenizer = options.load_model(arguments)
    special = options.special_tokens(arguments)
    size, overlap = arguments.max_tokens, arguments.overlap
    if overlap >= size:
        raise ValueError(f"--overlap ({overlap}) must be less than --max-tokens ({size})")

    def chunk_one(path: str, text: str) -> None:
        chunks = tokenizer.chunk(text, size, overlap=overlap, format=arguments.format, **special)
        for index, part in enumerate(chunks):
            place = {"path": path, "index": index, "start": part.start, "end": part.end}
            above = {"headings": part.headings} if arguments.format == "markdown" else {}
            write_json({**place, "num_tokens": part.num_tokens, **above, "text": part.text})

    return Inputs(arguments).for_each(chunk_one)
