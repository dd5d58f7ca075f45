"""Other editors in an emulated terminal, configured as `docs/lsp.md` says."""

import os
import re
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

from devkit.fixtures import ROOT, program

_TIMEOUT_SECONDS = 30
#: Queries and modes that pyte does not know, and would print.
_UNKNOWN = re.compile(rb"\x1bP.*?\x1b\\|\x1b\[[<=>][\d;]*[a-z]|\x1b\[\?u|\x1b\[4:\dm", re.S)


class Terminal:
    """A program whose home and working directory is `folder`, and which finds our `omnitok`."""

    def __init__(self, command, folder, *, columns=100, rows=24):
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self.type
        self._stream = pyte.ByteStream(self.screen)
        self._pty, child = os.openpty()
        termios.tcsetwinsize(child, (rows, columns))
        inherited = {name: value for name, value in os.environ.items() if "XDG_" not in name}
        environment = {
            **inherited,
            "HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LC_ALL": "C.UTF-8",
        }
        self._process = subprocess.Popen(
            command, cwd=folder, env=environment, preexec_fn=lambda: os.login_tty(child)
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._pty)

    def type(self, keys):
        os.write(self._pty, keys.encode())

    def shows(self, text):
        """Waits until the text is on the screen."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while text not in (screen := "\n".join(self.screen.display)):
            assert time.monotonic() < deadline, f"{text!r} is not on this screen:\n{screen}"
            output = b""
            while select.select([self._pty], [], [], 0.05)[0]:
                output += os.read(self._pty, 1 << 16)
            self._stream.feed(_UNKNOWN.sub(b"", output))


def _examples(language):
    page = (ROOT / "docs/lsp.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def helix(file, **size):
    folder = file.parent / ".config/helix"
    folder.mkdir(parents=True)
    for name, text in zip(["languages.toml", "config.toml"], _examples("toml"), strict=True):
        (folder / name).write_text(text)
    return Terminal([program("hx", "helix"), file.name], file.parent, **size)


def emacs(file):
    folder = file.parent / ".emacs.d"
    folder.mkdir()
    (folder / "init.el").write_text(*_examples("elisp"))
    return Terminal([program("emacs", "emacs"), "-nw", "--no-splash", file.name], file.parent)
