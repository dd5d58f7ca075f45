"""`omnitok encode`: the ids of each input, on a line."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from omnitok.cli import field, options
from omnitok.cli.output import write_json, write_line
from omnitok.cli.reading import Inputs

_BATCH_IDS = 1 << 16


def add_options(parser: ArgumentParser) -> None:
    options.add_json(parser)
    options.add_special_tokens(parser)
    options.add_model(parser)
    options.add_inputs(parser)
    field.add_options(parser, writes_shards=True)


def run(arguments: Namespace) -> int:
    if field.is_given(arguments):
        return field.run(arguments)
    tokenizer = options.load_model(arguments)
    special = options.special_tokens(arguments)
    inputs = Inputs(arguments, tokenizer=tokenizer)

    def encode_one(path: str, text: str) -> None:
        tokens, num_tokens, num_chars = tokenizer.encode(text, **special)
        if arguments.json:
            sizes = {"num_tokens": num_tokens, "num_chars": num_chars}
            write_json({"path": path, "tokens": tokens, **sizes, "exact": inputs.is_exact(path)})
        else:
            write_line(_spaced(tokens))

    return inputs.for_each(encode_one)


def _spaced(ids: Sequence[int]) -> str:
    """Join the ids in batches, since `join` would first make a string of every id."""
    starts = range(0, len(ids), _BATCH_IDS)
    return " ".join(" ".join(map(str, ids[start : start + _BATCH_IDS])) for start in starts)
