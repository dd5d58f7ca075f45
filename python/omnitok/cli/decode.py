"""`omnitok decode`: the text of the ids in each input."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from omnitok.cli import options
from omnitok.cli.output import write, write_json
from omnitok.cli.reading import Inputs


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--skip-special-tokens", action="store_true", help="leave special tokens out"
    )
    options.add_json(parser)
    options.add_model(parser)
    options.add_inputs(parser)


def run(arguments: Namespace) -> int:
    tokenizer = options.load_model(arguments)
    inputs = Inputs(arguments, tokenizer=tokenizer)

    def decode_one(path: str, text: str) -> None:
        ids, skip = _parse_ids(text), arguments.skip_special_tokens
        if arguments.json:
            decoded = tokenizer.decode(ids, skip_special_tokens=skip)
            write_json({"path": path, "text": decoded, "exact": inputs.is_exact(path)})
        else:
            write(tokenizer.decode_bytes(ids, skip_special_tokens=skip))

    return inputs.for_each(decode_one)


def _parse_ids(text: str) -> Iterator[int]:
    """Read ids between spaces or commas, in brackets or not, or as `encode --json` prints them."""
    if text.lstrip().startswith("{"):
        text = " ".join(re.findall(r'"tokens":\s*(\[[^\[\]]*\])', text)) or text
    for found in re.finditer(r"[^\s,\[\]]+", text):
        word = found[0]
        if not (word.isascii() and word.isdigit() and len(word) < 20):
            raise ValueError(f"{word[:20]!r} is not an id; give numbers, as `omnitok encode` does")
        yield int(word)
