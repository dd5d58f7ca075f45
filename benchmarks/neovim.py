"""What the plugin costs Neovim: `python -m benchmarks.neovim`, after `make neovim`.

There is no peer, so each figure compares a real Neovim with the plugin and without it.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import omnitok
from devkit import corpus
from devkit.fixtures import ROOT, program
from devkit.neovim import STATUSLINE, Editor

_TYPED = "Count the tokens of 12 lines, and then some.\n" * 20

# Keeps the longest wait of a timer that is due every millisecond.
WATCH_STALLS = """
    local last = vim.uv.hrtime()
    longest_stall, stall_timer = 0, vim.uv.new_timer()
    stall_timer:start(1, 1, function()
      local now = vim.uv.hrtime()
      longest_stall, last = math.max(longest_stall, now - last), now
    end)
    vim.o.statusline = ...
"""


# Makes the buffer a chat that has all of its own text as history.
_OPEN_CHAT = """
    dofile(...)
    local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\\n")
    table.insert(require("codecompanion").last_chat().messages, { role = "user", content = text })
    codecompanion_chat_metadata[1].adapter.model = "gpt-4o"
"""


def keystroke(file: Path, with_plugin: bool, *, is_chat: bool = False) -> float:
    """The editor's mean CPU time for a key in Insert mode, redrawing included, in ms."""
    with Editor(statusline=STATUSLINE if with_plugin else "[%{v:lua.tostring(0)}]") as editor:
        editor.nvim.command(f"autocmd! User OmnitokCount\nsilent edit {file}")
        if is_chat:
            editor.lua(_OPEN_CHAT, str(ROOT / "tests/plugin/stand_ins/codecompanion.lua"))
        if with_plugin:
            editor.count()
            editor.wait_for(lambda: "…" in editor.statuslines()[0], False)
        editor.lua("collectgarbage()")
        editor.type("50%o")
        start = _cpu_seconds(editor)
        for key in _TYPED:
            editor.type(key)
        seconds = _cpu_seconds(editor) - start
        editor.type("<Esc>")
        if with_plugin and editor.count() != omnitok.from_pretrained("gpt-4o").count(editor.text()):
            raise SystemExit("The plugin's count is not that of a fresh encode.")
    return seconds / len(_TYPED) * 1e3


def first_count_stall(file: Path, with_plugin: bool) -> float:
    """The longest that the editor does not answer while it first counts a buffer, in ms."""
    with Editor(statusline="") as editor:
        editor.nvim.command(f"silent edit {file}")
        editor.lua(WATCH_STALLS, STATUSLINE if with_plugin else "")
        time.sleep(1)
        editor.wait_for(lambda: editor.lua("return #events"), int(with_plugin))
        return editor.lua("return longest_stall") / 1e6


def peak_memory(file: Path, with_plugin: bool) -> float:
    """The most memory that the editor has had once it has counted a buffer, in MB."""
    with Editor(statusline="") as editor:
        editor.nvim.command(f"silent edit {file}")
        editor.lua("vim.o.statusline = ...", STATUSLINE if with_plugin else "")
        editor.wait_for(lambda: editor.lua("return #events"), int(with_plugin))
        # `getrusage` would report this process's peak, which the editor inherits.
        status = Path(f"/proc/{editor.lua('return vim.uv.os_getpid()')}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def start_up(with_plugin: bool) -> float:
    """The time in the plugin's files up to a first screen with its statusline, in ms."""
    with tempfile.NamedTemporaryFile("r") as log:
        command = [program("nvim", "nvim"), "--clean", "--headless", "--startuptime", log.name]
        if with_plugin:
            command += ["--cmd", f"set runtimepath^={ROOT}"]
            command += ["--cmd", f'let &statusline = "{STATUSLINE}"', "+redraw"]
        subprocess.run([*command, "+quit"], check=True, stdin=subprocess.DEVNULL)
        own_times = re.findall(r"([\d.]+): (?:.*/omnitok\.lua|require\('omnitok)", log.read())
    return sum(map(float, own_times))


def _cpu_seconds(editor: Editor) -> float:
    usage = editor.lua("return vim.uv.getrusage()")
    return sum(usage[kind]["sec"] + usage[kind]["usec"] / 1e6 for kind in ("utime", "stime"))


def _print_row(label: str, measure: Callable[[bool], float], rounds: int) -> None:
    samples = [(measure(False), measure(True)) for _ in range(rounds)]
    without, including = map(statistics.median, zip(*samples, strict=True))
    print(f"| {label} | {without:.3f} | {including:.3f} | {including - without:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.neovim", description=__doc__)
    parser.add_argument("--megabytes", type=float, default=10, help="the buffer's size")
    parser.add_argument("--rounds", type=int, default=5, help="samples for each median")
    options = parser.parse_args()
    size, rounds = f"{options.megabytes:g} MB", options.rounds

    print("| ms, or MB | without | with the plugin | added |\n|---|--:|--:|--:|")
    _print_row("Start-up, by --startuptime", start_up, rounds)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "buffer")
        # The corpus may be smaller than the buffer.
        code = "".join(corpus.documents("code", options.megabytes)).encode()
        byte_count = int(options.megabytes * 1e6)
        whole = (code * (byte_count // len(code) + 1))[:byte_count]
        file.write_bytes(whole[: whole.rindex(b"\n") + 1])
        _print_row(f"A keystroke in {size}", lambda on: keystroke(file, on), rounds)
        label = f"The longest pause while loading and first counting {size}"
        _print_row(label, lambda on: first_count_stall(file, on), rounds)
        _print_row(f"Peak memory with {size}", lambda on: peak_memory(file, on), rounds)
        file.write_text(omnitok.from_pretrained("gpt-4o").truncate(code.decode(), 100_000))
        label = "A keystroke in a chat of 100,000 tokens"
        _print_row(label, lambda on: keystroke(file, on, is_chat=True), rounds)


if __name__ == "__main__":
    main()
