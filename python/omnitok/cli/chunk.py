"""`omnitok chunk`: each input in chunks that fit, as JSON Lines."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from omnitok.cli import options
from omnitok.cli.output import write_json
from omnitok.cli.reading import Inputs

_MARKDOWN_ENDINGS = "markdown md mdc mdx qmd rmd"
_CODE_ENDINGS = """
    bash c cc cjs clj cpp cs css cts cu cxx dart el erl ex exs go gradle groovy h hh hpp hs htm html
    java jl js json jsx kt kts lua m mjs ml mm mts nim nix php pl proto ps1 py pyi pyx r rb rs scala
    scss sh sol sql svelte swift tf toml ts tsx vim vue xml yaml yml zig zsh
"""
_FORMAT_BY_ENDING = {
    **dict.fromkeys(_MARKDOWN_ENDINGS.split(), "markdown"),
    **dict.fromkeys(_CODE_ENDINGS.split(), "code"),
}


def add_options(parser: ArgumentParser) -> None:
    options.add_max_tokens(parser)
    parser.add_argument(
        "--overlap",
        type=options.amount,
        default=0,
        metavar="N",
        help="start each chunk with up to N tokens of the one before",
    )
    parser.add_argument(
        "--format",
        choices=("text", "markdown", "code"),
        help="the structure to follow (default: by each file's ending)",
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
    inputs = Inputs(arguments, tokenizer=tokenizer)

    def chunk_one(path: str, text: str) -> None:
        # The fallback backends can only follow the structure of plain text.
        ending = os.path.splitext(path)[1][1:].lower() if tokenizer.backend == "native" else ""
        format: Any = arguments.format or _FORMAT_BY_ENDING.get(ending, "text")
        chunks = tokenizer.chunk(text, size, overlap=overlap, format=format, **special)
        line, offset = 1, 0
        for index, part in enumerate(chunks):
            line, offset = line + text.count("\n", offset, part.start), part.start
            place = {"path": path, "index": index, "start": part.start, "end": part.end}
            place |= {"start_line": line, "end_line": line + part.text.count("\n", 0, -1)}
            above = {"headings": part.headings} if format == "markdown" else {}
            counted = {"num_tokens": part.num_tokens, "exact": inputs.is_exact(path)}
            write_json({**place, **counted, **above, "text": part.text})

    return inputs.for_each(chunk_one)
