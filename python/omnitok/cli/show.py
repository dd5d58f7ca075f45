"""`omnitok show`: the text, with the boundaries between its tokens marked."""

from argparse import ArgumentParser, Namespace
from itertools import cycle

from omnitok import Tokenizer
from omnitok.cli import options
from omnitok.cli.output import escaped, paint, wants_colour, write_json, write_line
from omnitok.cli.reading import Inputs, write_heading

#: Black on pale colours, which reads on a light screen and on a dark one.
_STYLES = [f"38;5;16;48;5;{colour}" for colour in (153, 157, 229, 217, 183)]
_BAR = "│"
#: Drawing takes some hundreds of bytes for each token.
_MAX_CHARS = 1 << 24

Token = tuple[int, tuple[int, int]]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--ids", action="store_true", help="put each token's id after it")
    options.add_json(parser)
    options.add_special_tokens(parser)
    options.add_model(parser)
    options.add_inputs(parser)


def run(arguments: Namespace) -> int:
    tokenizer = options.load_model(arguments)
    special = options.special_tokens(arguments)
    inputs = Inputs(arguments, tokenizer=tokenizer)

    def show_one(path: str, text: str) -> None:
        ids = tokenizer.encode(text, **special).tokens
        tokens = list(zip(ids, tokenizer.offsets(text, **special), strict=True))
        if arguments.json:
            records = [
                {"id": id, "start": start, "end": end, "text": text[start:end]}
                for id, (start, end) in tokens
            ]
            about = {"num_tokens": len(ids), "exact": inputs.is_exact(path)}
            write_json({"path": path, **about, "tokens": records})
            return
        if not inputs.is_single:
            write_heading(path)
        draw = _in_colours if wants_colour() else _between_bars
        write_line(draw(_spans(tokenizer, text, tokens), arguments.ids).removesuffix("\n"))

    return inputs.for_each(show_one, _MAX_CHARS)


def _spans(tokenizer: Tokenizer, text: str, tokens: list[Token]) -> list[tuple[str, list[int]]]:
    """Split the whole text into spans, each with its ids.

    Tokens that share a character share a span, and text that the model drops has no ids.
    """
    spans: list[tuple[str, list[int]]] = []
    done = 0
    for id, (start, end) in tokens:
        if start > done:
            spans.append((text[done:start], []))
        if start == end:
            spans.append((tokenizer.decode([id]), [id]))
        elif start < done:
            shared, ids = spans.pop()
            ids.append(id)
            spans.append((shared + text[done:end], ids))
        else:
            spans.append((text[start:end], [id]))
        done = max(done, end)
    return [*spans, (text[done:], [])] if text[done:] else spans


def _in_colours(spans: list[tuple[str, list[int]]], with_ids: bool) -> str:
    styles = cycle(_STYLES)
    drawn = []
    for text, ids in spans:
        style = next(styles) if ids else ""
        # A colour that ran over the end of a line would fill the rest of it.
        drawn.append("\n".join(paint(line, style) for line in _lines(text, ids, with_ids)))
    return "".join(drawn)


def _between_bars(spans: list[tuple[str, list[int]]], with_ids: bool) -> str:
    drawn = ("\n".join(_lines(text, ids, with_ids)) for text, ids in spans)
    barred = (text if text.endswith("\n") else text + _BAR for text in drawn)
    return "".join(barred).removesuffix(_BAR)


def _lines(text: str, ids: list[int], with_ids: bool) -> list[str]:
    """Return a span's lines, with their ends and tabs made visible."""
    lines = escaped(text).replace("\t", "→   ").replace("\n", "↵\n").split("\n")
    if with_ids and ids:
        lines[-2 if text.endswith("\n") else -1] += f"[{' '.join(map(str, ids))}]"
    return lines
