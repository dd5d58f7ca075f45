"""`omnitok show`: the text, with each token told from the next."""

from argparse import Namespace
from itertools import cycle

from omnitok import Tokenizer
from omnitok.cli.commands import write_heading
from omnitok.cli.output import harmless, paint, wants_colour, write_json, write_line
from omnitok.cli.reading import Inputs

#: Black on pale colours, which reads on a light screen and on a dark one.
_STYLES = [f"38;5;16;48;5;{colour}" for colour in (153, 157, 229, 217, 183)]
_BAR = "│"
#: Drawing takes some hundreds of bytes for each token.
_MAX_CHARS = 1 << 24

Token = tuple[int, tuple[int, int]]


def show(tokenizer: Tokenizer, arguments: Namespace) -> int:
    """Show the tokens of each input: in colours, or else between bars."""
    inputs, options = Inputs(arguments), arguments.text_options

    def show_one(path: str, text: str) -> None:
        ids = tokenizer.encode(text, **options).tokens
        tokens = list(zip(ids, tokenizer.offsets(text, **options), strict=True))
        if arguments.json:
            records = [
                {"id": id, "start": start, "end": end, "text": text[start:end]}
                for id, (start, end) in tokens
            ]
            write_json({"path": path, "num_tokens": len(ids), "tokens": records})
            return
        if not inputs.is_single:
            write_heading(path)
        draw = _in_colours if wants_colour() else _between_bars
        write_line(draw(_stretches(tokenizer, text, tokens), arguments.ids).removesuffix("\n"))

    return inputs.for_each(show_one, _MAX_CHARS)


def _stretches(tokenizer: Tokenizer, text: str, tokens: list[Token]) -> list[tuple[str, list[int]]]:
    """The whole text in stretches, each with its ids.

    Tokens that share a character share a stretch, and what the model drops has no ids.
    """
    stretches: list[tuple[str, list[int]]] = []
    done = 0
    for id, (start, end) in tokens:
        if start > done:
            stretches.append((text[done:start], []))
        if start == end:
            stretches.append((tokenizer.decode([id]), [id]))
        elif start < done:
            shared, ids = stretches.pop()
            ids.append(id)
            stretches.append((shared + text[done:end], ids))
        else:
            stretches.append((text[start:end], [id]))
        done = max(done, end)
    return [*stretches, (text[done:], [])] if text[done:] else stretches


def _in_colours(stretches: list[tuple[str, list[int]]], with_ids: bool) -> str:
    styles = cycle(_STYLES)
    drawn = []
    for text, ids in stretches:
        style = next(styles) if ids else ""
        # A colour that ran over the end of a line would fill the rest of it.
        drawn.append("\n".join(paint(line, style) for line in _lines(text, ids, with_ids)))
    return "".join(drawn)


def _between_bars(stretches: list[tuple[str, list[int]]], with_ids: bool) -> str:
    drawn = ("\n".join(_lines(text, ids, with_ids)) for text, ids in stretches)
    barred = (text if text.endswith("\n") else text + _BAR for text in drawn)
    return "".join(barred).removesuffix(_BAR)


def _lines(text: str, ids: list[int], with_ids: bool) -> list[str]:
    """A stretch's lines, with their ends and tabs made visible."""
    lines = harmless(text).replace("\t", "→   ").replace("\n", "↵\n").split("\n")
    if with_ids and ids:
        lines[-2 if text.endswith("\n") else -1] += f"[{' '.join(map(str, ids))}]"
    return lines
