"""`omnitok truncate`: as much of each input as fits in a number of tokens."""

from argparse import ArgumentParser, Namespace

from omnitok.cli import options
from omnitok.cli.output import write, write_json
from omnitok.cli.reading import Inputs, write_heading

#: Only this much of the end of the text so far is searched for a safe cut. Searching all of a text
#: that has no cuts would take many times as long as reading it.
_TAIL_CHARS = 1 << 16


def add_options(parser: ArgumentParser) -> None:
    options.add_max_tokens(parser)
    keep = "the part of the text to keep (default: start)"
    parser.add_argument("--keep", choices=("start", "end", "ends"), default="start", help=keep)
    parser.add_argument("--ellipsis", default="", metavar="TEXT", help="put TEXT at the cut")
    options.add_json(parser)
    options.add_special_tokens(parser)
    options.add_model(parser)
    options.add_inputs(parser)


def run(arguments: Namespace) -> int:
    tokenizer = options.load_model(arguments)
    special = options.special_tokens(arguments)
    inputs = Inputs(arguments, tokenizer=tokenizer)

    def truncate_one(path: str, text: str) -> None:
        kept = tokenizer.truncate(
            text, arguments.max_tokens, keep=arguments.keep, ellipsis=arguments.ellipsis, **special
        )
        if arguments.json:
            about = {"num_tokens": tokenizer.count(kept, **special), "truncated": kept != text}
            write_json({"path": path, "text": kept, **about, "exact": inputs.is_exact(path)})
        elif inputs.is_single:
            write(kept.encode())
        else:
            write_heading(path)
            write(kept.removesuffix("\n").encode() + b"\n")

    def is_enough(start: str) -> bool:
        """Whether the budget runs out well before the last token that later text can change."""
        from omnitok import _native

        assert tokenizer._core is not None
        tail = start[-_TAIL_CHARS:]
        cut = _native.last_cut(tokenizer._core, tail)
        settled = start[: cut - len(tail)] if cut else ""
        return bool(settled) and not tokenizer.fits(settled, 2 * arguments.max_tokens, **special)

    can_stop_early = arguments.keep == "start" and tokenizer.backend == "native"
    return inputs.for_each(truncate_one, is_enough=is_enough if can_stop_early else None)
