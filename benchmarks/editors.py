"""How soon the language server and `:Omnitok files` answer: `python -m benchmarks.editors`.

The server is timed from sending an edit to reading the hints that follow it, through its pipes.
"""

import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any, cast

import omnitok
from benchmarks.neovim import WATCH_STALLS
from devkit import corpus
from devkit.neovim import STATUSLINE, Editor

_EDIT_COUNT, _FILE_COUNT = 200, 5000
_LINES_PER_SECTION, _SCREEN_LINES = 40, 100
_DOCUMENT = {"uri": "file:///prompt.md"}


class _Client:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self._input, self._output = cast(IO[bytes], server.stdin), cast(IO[bytes], server.stdout)

    def notify(self, method: str, params: object, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self._input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._input.flush()

    def request(self, method: str, params: object) -> Any:
        self.notify(method, params, id=1)
        while True:
            size = int(self._output.readline().split()[1])
            while self._output.readline().strip():
                pass
            if "result" in (message := json.loads(self._output.read(size))):
                return message["result"]


def _range(first: int, last: int) -> dict[str, dict[str, int]]:
    return {"start": {"line": first, "character": 0}, "end": {"line": last, "character": 0}}


def edit_to_hint(lines: list[str], shown_line_count: int) -> list[float]:
    """Milliseconds for each of some edits at random lines, with a budget that has run out."""
    command = [sys.executable, "-m", "omnitok", "lsp", "--budget", "100k"]
    rng, lines, times = random.Random(0), list(lines), []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        client = _Client(server)
        client.request("initialize", {"capabilities": {}})
        client.notify("initialized", {})
        item = {**_DOCUMENT, "languageId": "markdown", "version": 0, "text": "\n".join(lines)}
        client.notify("textDocument/didOpen", {"textDocument": item})
        for version in range(_EDIT_COUNT + 1):
            line, text = rng.randrange(len(lines)), rng.choice(["a", " word", "😀"])
            lines[line] = text + lines[line]
            change = {"range": _range(line, line), "text": text}
            edit = {"textDocument": {**_DOCUMENT, "version": version}, "contentChanges": [change]}
            shown = _range(max(line - shown_line_count, 0), line + shown_line_count)
            start = time.perf_counter()
            client.notify("textDocument/didChange", edit)
            params = {"textDocument": _DOCUMENT, "range": shown}
            hints = client.request("textDocument/inlayHint", params)
            times.append((time.perf_counter() - start) * 1e3)
    count = omnitok.from_pretrained("gpt-4o").count("\n".join(lines))
    if not hints[0]["label"].startswith(f"{count:,} tokens"):
        raise SystemExit("The server's count is not that of a fresh encode.")
    return times[1:]  # The first includes opening the file.


def files_stall(lines: list[str]) -> None:
    """Prints the longest that Neovim does not answer during each command."""
    with tempfile.TemporaryDirectory() as folder, Editor() as editor:
        source = itertools.cycle(lines)
        for index in range(_FILE_COUNT):
            file = Path(folder, str(index % 50), f"{index}.py")
            file.parent.mkdir(exist_ok=True)
            file.write_text("\n".join(itertools.islice(source, 20 + index % 200)))
        editor.nvim.chdir(folder)
        for command in ["files .", "files .", "context add --quickfix"]:
            editor.lua(WATCH_STALLS + "notices = {}", STATUSLINE)
            start = time.perf_counter()
            editor.type(f":Omnitok {command}<CR>")
            while not editor.notices():
                time.sleep(0.05)
            seconds = time.perf_counter() - start
            stall = editor.lua("stall_timer:close(); return longest_stall") / 1e6
            print(f":Omnitok {command}: {editor.notices()[0]}")
            print(f"  {seconds:.1f} s in all, longest pause {stall:.1f} ms")


def main() -> None:
    code = "".join(corpus.documents("code", 1)).splitlines()
    lines = [
        f"## Section {index}" if index % _LINES_PER_SECTION == 0 else line
        for index, line in enumerate(code)
    ]
    for label, shown, text in [
        ("hints for a screen", _SCREEN_LINES, lines),
        ("hints for every section", len(lines), lines),
        ("all in one line", 1, [" ".join(code)]),
    ]:
        times = edit_to_hint(text, shown)
        median, high = statistics.median(times), statistics.quantiles(times, n=100)[98]
        print(f"Edit to hint in 1 MB, {label}: median {median:.1f} ms, 99% under {high:.1f} ms")
    files_stall(code)


if __name__ == "__main__":
    main()
