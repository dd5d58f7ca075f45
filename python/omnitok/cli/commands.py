"""`count`, `encode` and `decode`. An input that fails is reported, and the rest still run."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from omnitok import Error, Tokenizer
from omnitok.cli.output import FAILURE, one_line, report, write, write_line
from omnitok.cli.reading import read_parts, read_text


def count(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Count the tokens of each input."""
    rows: list[dict[str, Any]] = []

    def count_one(path: str) -> None:
        counter = tokenizer._backend.counter(arguments.parse_special, arguments.add_special_tokens)
        for part in read_parts(path):
            counter.push(part)
        num_tokens, num_chars = counter.finish()
        rows.append({"path": path, "num_tokens": num_tokens, "num_chars": num_chars})

    status = _for_each(arguments.paths, count_one)
    total = sum(row["num_tokens"] for row in rows)
    if arguments.json:
        about = {"model": tokenizer.name, "exact": tokenizer.exact}
        write_line(json.dumps({**about, "num_tokens": total, "files": rows}))
        return status

    mark = "" if tokenizer.exact else "~"
    lines = [(row["num_tokens"], one_line(row["path"])) for row in rows]
    if len(arguments.paths) > 1:
        lines.append((total, "total"))
    is_bare = len(arguments.paths) == 1 and not sys.stdout.isatty()
    for num_tokens, label in lines:
        number = f"{mark}{num_tokens}".rjust(len(f"{mark}{total}"))
        write_line(str(num_tokens) if is_bare else f"{number} {label}")
    return status


def encode(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Print the ids of each input on a line."""

    def encode_one(path: str) -> None:
        tokens, num_tokens, num_chars = tokenizer.encode(
            read_text(path),
            parse_special=arguments.parse_special,
            add_special_tokens=arguments.add_special_tokens,
        )
        record = {"path": path, "tokens": tokens, "num_tokens": num_tokens, "num_chars": num_chars}
        write_line(json.dumps(record) if arguments.json else " ".join(map(str, tokens)))

    return _for_each(arguments.paths, encode_one)


def decode(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Print the text of the ids in each input."""

    def decode_one(path: str) -> None:
        ids, skip = _parse_ids(read_text(path)), arguments.skip_special_tokens
        if arguments.json:
            text = tokenizer.decode(ids, skip_special_tokens=skip)
            write_line(json.dumps({"path": path, "text": text}))
        else:
            write(tokenizer.decode_bytes(ids, skip_special_tokens=skip))

    return _for_each(arguments.paths, decode_one)


def _parse_ids(text: str) -> list[int]:
    """Ids between spaces or commas, in brackets or not, or as `encode --json` prints them."""
    if text.lstrip().startswith("{"):
        text = (
            " ".join(re.findall(r'"tokens":\s*\[([^\]]*)\]', text)) if '"tokens"' in text else text
        )
    words = re.findall(r"[^\s,\[\]]+", text)
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) < 20):
            raise ValueError(f"{word[:20]!r} is not an id; give numbers, as `omnitok encode` does")
    return list(map(int, words))


def _for_each(paths: list[str], work: Callable[[str], None]) -> int:
    status = 0
    for path in paths:
        try:
            work(path)
        except BrokenPipeError:
            raise
        except (Error, OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            report(f"{'standard input' if path == '-' else path}: {cause}")
            status = FAILURE
    return status
