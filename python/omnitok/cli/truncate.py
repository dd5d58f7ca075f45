"""`omnitok truncate`: as much of each input as fits in a number of tokens."""

from argparse import ArgumentParser, Namespace

from omnitok.cli import options
from omnitok.cli.output import write, write_json
from omnitok.cli.reading import Inputs, write_heading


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

    def is_enough(start: str, seen_count: int) -> bool:
        """Whether the budget runs out well before the last token that later text can change."""
        from omnitok import _native

        assert tokenizer._core is not None
        # Only a new cut can change the answer. The first may follow the last character seen.
        skipped = max(seen_count - 1, 0)
        if not (cut := _native.last_cut(tokenizer._core, start[skipped:])):
            return False
        return not tokenizer.fits(start[: skipped + cut], 2 * arguments.max_tokens, **special)

    can_stop_early = arguments.keep == "start" and tokenizer.backend == "native"
    return inputs.for_each(truncate_one, is_enough=is_enough if can_stop_early else None)
