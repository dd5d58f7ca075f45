"""Makes `neovim.png` and `helix.png`: `python -m docs.screenshot`, after `make neovim python`.

It types into the real editors, and draws the cells that their terminals then hold. It needs tmux,
fontconfig and Pillow.
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from devkit import terminal
from devkit.fixtures import ROOT, program

COLUMNS, ROWS, NEOVIM_ROWS = 80, 12, 16
CELL_WIDTH, CELL_HEIGHT, MARGIN = 12, 26, 14

INSTRUCTIONS = """\
# Code review

You are a meticulous reviewer. Point out unidiomatic code, and
answer in Français or по-русски.

## Style

Follow @docs/style.md and @docs/testing.md in each change.
"""

PROJECT = {
    "CLAUDE.md": INSTRUCTIONS,
    "docs/style.md": "Name a function after what it returns, and keep it short.\n" * 260,
    "docs/testing.md": "Run the tests before each commit.\n" * 110,
    "src/CLAUDE.md": "Keep the public interface small.\n" * 40,
}

INIT = f"""
vim.opt.runtimepath:prepend([[{ROOT}]])
vim.cmd("set termguicolors background=dark noswapfile noshowcmd number cmdheight=0 | syntax off")
vim.notify = function() end
vim.o.statusline = " %f %m%=%{{%v:lua.require'omnitok'.statusline({{'highlight': v:true}})%}} "
require("omnitok").setup({{ model = "claude-opus-5" }})
"""

MARKDOWN = """\
# Code review

## Role

You are a meticulous reviewer. Point out unidiomatic code, and
suggest a simpler alternative.

## The change

"""

Colour = tuple[int, ...]
#: A column, a row, a character, its colour and its background.
Cell = tuple[int, int, str, Colour, Colour]


def capture(folder: Path) -> tuple[str, int, int]:
    """The terminal's text with its escape sequences, and the cursor's column and row."""

    def tmux(*arguments: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux", *arguments]
        return subprocess.check_output(command, cwd=folder, text=True)

    def wait_for(text: str) -> None:
        deadline = time.monotonic() + 20
        while text not in (screen := tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise SystemExit(f"{text!r} did not appear on this screen:\n{screen}")
            time.sleep(0.05)

    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "init.lua").write_text(INIT)
    # With a home of its own, it finds none of the user's instructions.
    nvim = ["env", f"HOME={folder / 'home'}", program("nvim", "nvim")]
    nvim += ["--clean", "-u", "init.lua", "CLAUDE.md"]
    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(NEOVIM_ROWS), *nvim)
    try:
        wait_for("%")
        tmux("send-keys", ":Omnitok instructions", "Enter")
        wait_for("on demand")
        tmux("send-keys", ":resize 9 | call setwinvar(2, '&number', 0)", "Enter")
        tmux("send-keys", ":Omnitok sections | Omnitok show", "Enter", "3G3w")
        wait_for(" id ")
        column, row = tmux("display-message", "-p", "#{cursor_x} #{cursor_y}").split()
        return tmux("capture-pane", "-p", "-e", "-N"), int(column), int(row)
    finally:
        tmux("kill-server")


def cells(screen: str) -> Iterator[Cell]:
    """The cells of what tmux holds. Neovim sets both colours, as RGB."""
    colours: dict[str, Colour] = {}
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;:]*)m|(.)", line):
            for layer, *rgb in re.findall(r"\b([34])8;2;(\d+);(\d+);(\d+)", codes):
                colours[layer] = tuple(map(int, rgb))
            if character:
                yield column, row, character, colours["3"], colours["4"]
                column += 1


def helix_cells(folder: Path) -> list[Cell]:
    """Helix with the manual's configuration, and a hover on a word."""
    (folder / "prompt.md").write_text(
        MARKDOWN + "    total = sum(n * n for n in range(10))\n" * 700
    )
    with terminal.helix(folder / "prompt.md", columns=COLUMNS, rows=ROWS) as editor:
        editor.shows("● 1")
        editor.type("5G12l")
        editor.shows("gpt-5")
        editor.type(" k")
        editor.shows(" id ")
        rows = editor.screen.buffer

    def rgb(name: str) -> Colour:
        return (220, 220, 220) if name == "default" else tuple(bytes.fromhex(name))

    return [
        (column, row, cell.data, rgb(cell.fg), rgb(cell.bg))
        for row in range(ROWS)
        for column, cell in sorted(rows[row].items())
    ]


def draw(screen: list[Cell], cursor: tuple[int, int] | None, name: str) -> None:
    font_file = subprocess.check_output(["fc-match", "--format=%{file}", "DejaVu Sans Mono"])
    font = ImageFont.truetype(font_file.decode(), 20)
    rows = 1 + max(cell[1] for cell in screen)
    size = (COLUMNS * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, screen[0][4])
    pen = ImageDraw.Draw(image)
    for column, row, character, colour, background in screen:
        if (column, row) == cursor:
            colour, background = background, colour
        x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        pen.rectangle([x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1], fill=background)
        pen.text((x, y + 1), character, font=font, fill=colour)
    image.quantize(128).save(ROOT / "docs" / name, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        screen, *cursor = capture(Path(scratch))
        draw(list(cells(screen)), tuple(cursor), "neovim.png")
        draw(helix_cells(Path(scratch)), None, "helix.png")
