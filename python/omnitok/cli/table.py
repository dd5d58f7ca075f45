"""Prints tables. It avoids `rich`, which takes seconds for a repository's thousands of rows."""

from omnitok.cli.output import paint, wants_colour, write_line

#: Text that is safe to print, and its style.
Cell = tuple[str, str]


def write_table(rows: list[list[Cell]], *, left_columns: int = 0, gap: str = "  ") -> None:
    """Print rows, with each column aligned right except the first `left_columns` and the last.

    The last column is never padded or cut, so it can hold a name of any width.
    """
    widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    if widths:
        widths[-1] = 0
    is_coloured = wants_colour()
    lines = []
    for row in rows:
        cells = []
        for index, (text, style) in enumerate(row):
            text = text.ljust(widths[index]) if index < left_columns else text.rjust(widths[index])
            cells.append(paint(text, style) if is_coloured else text)
        lines.append(gap.join(cells) if row[-1][0] else gap.join(cells).rstrip())
    if lines:
        write_line("\n".join(lines))
