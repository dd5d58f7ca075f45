"""The commands that turn each input into ids, or into other text."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence

from omnitok import Tokenizer
from omnitok.cli.output import one_line, write, write_json, write_line
from omnitok.cli.reading import Inputs, label

_BATCH_IDS = 1 << 16


def encode(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Print the ids of each input on a line."""

    def encode_one(path: str, text: str) -> None:
        tokens, num_tokens, num_chars = tokenizer.encode(text, **arguments.text_options)
        if arguments.json:
            sizes = {"num_tokens": num_tokens, "num_chars": num_chars}
            write_json({"path": path, "tokens": tokens, **sizes})
        else:
            write_line(_spaced(tokens))

    return Inputs(arguments).for_each(encode_one)


def decode(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Print the text of the ids in each input."""

    def decode_one(path: str, text: str) -> None:
        ids, skip = _parse_ids(text), arguments.skip_special_tokens
        if arguments.json:
            write_json({"path": path, "text": tokenizer.decode(ids, skip_special_tokens=skip)})
        else:
            write(tokenizer.decode_bytes(ids, skip_special_tokens=skip))

    return Inputs(arguments).for_each(decode_one)


def truncate(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Print as much of each input as fits in a number of tokens."""
    inputs, options = Inputs(arguments), arguments.text_options

    def truncate_one(path: str, text: str) -> None:
        kept = tokenizer.truncate(text, arguments.max_tokens, keep=arguments.keep, **options)
        if arguments.json:
            about = {"num_tokens": tokenizer.count(kept, **options), "truncated": kept != text}
            write_json({"path": path, "text": kept, **about})
        elif inputs.is_single:
            write(kept.encode())
        else:
            write_heading(path)
            write(kept.removesuffix("\n").encode() + b"\n")

    return inputs.for_each(truncate_one)


def chunk(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Split each input into chunks that fit, and print them as JSON Lines."""
    size, overlap = arguments.max_tokens, arguments.overlap
    if overlap >= size:
        raise ValueError(f"--overlap ({overlap}) must be less than --max-tokens ({size})")

    def chunk_one(path: str, text: str) -> None:
        chunks = tokenizer.chunk(text, size, overlap=overlap, **arguments.text_options)
        for index, part in enumerate(chunks):
            place = {"path": path, "index": index, "start": part.start, "end": part.end}
            write_json({**place, "num_tokens": part.num_tokens, "text": part.text})

    return Inputs(arguments).for_each(chunk_one)


def write_heading(path: str) -> None:
    """Say which of several inputs comes next, as `head` does."""
    write_line(f"==> {one_line(label(path))} <==")


def _spaced(ids: Sequence[int]) -> str:
    """In batches, since `join` would first make a string of every id."""
    starts = range(0, len(ids), _BATCH_IDS)
    return " ".join(" ".join(map(str, ids[start : start + _BATCH_IDS])) for start in starts)


def _parse_ids(text: str) -> Iterator[int]:
    """Ids between spaces or commas, in brackets or not, or as `encode --json` prints them."""
    if text.lstrip().startswith("{"):
        text = " ".join(re.findall(r'"tokens":\s*(\[[^\[\]]*\])', text)) or text
    for found in re.finditer(r"[^\s,\[\]]+", text):
        word = found[0]
        if not (word.isascii() and word.isdigit() and len(word) < 20):
            raise ValueError(f"{word[:20]!r} is not an id; give numbers, as `omnitok encode` does")
        yield int(word)
