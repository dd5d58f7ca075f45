"""A real Neovim that has this plugin and nothing else: to run Lua in, or to type into."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pynvim

from devkit.fixtures import ROOT, program
from tests.sources.stores import Server

#: conda-forge's names for the oldest Neovim that is supported, and for the newest.
OLDEST, NEWEST = "nvim=0.10", "nvim"
LIBRARY = ROOT / "lua/omnitok/native.so"
STATUSLINE = "[%{%v:lua.require'omnitok'.statusline({'highlight': v:true})%}]"

_TIMEOUT_SECONDS = 60
_INIT = """
    local plugin = ...
    vim.opt.runtimepath:prepend(plugin)
    vim.cmd("runtime plugin/omnitok.lua")
    vim.cmd("set noswapfile nofsync nomore cmdheight=6 report=99999 shortmess+=IsW")
    vim.cmd("filetype plugin off") -- conda-forge's 0.10 lacks the parser that help files ask for
    notices, events = {}, {}
    vim.notify = function(text) table.insert(notices, text) end
    vim.api.nvim_create_autocmd("User", { pattern = "OmnitokCount", callback = function(event)
      table.insert(events, event.data)
    end })
"""


@functools.cache
def _empty_hub():
    server = Server()
    atexit.register(server.__exit__)
    return server.url


def _environment():
    """A misspelt model's name is not to be asked of the real Hub."""
    return {**os.environ, "HF_ENDPOINT": _empty_hub()}


def run_lua(body, argument=None, *, plugin=ROOT):
    """What `body` returns, as a list. It finds `argument` in `...`."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.lua")
        script.write_text(f"""
            local given = vim.json.decode(io.read("*a"))
            vim.opt.runtimepath:prepend(given.plugin)
            local function body(...)\n{body}\nend
            io.write(vim.json.encode({{ body(given.argument) }}))""")
        given = json.dumps({"plugin": str(plugin), "argument": argument})
        command = [program("nvim"), "--clean", "-l", script]
        done = subprocess.run(
            command, input=given, capture_output=True, text=True, cwd=folder, env=_environment()
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def copy_without_library(folder):
    """The plugin as a package manager leaves it, before any build."""
    for name in ["lua", "plugin"]:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so"))
    for name in ["build.lua", "Cargo.toml"]:
        shutil.copy(ROOT / name, folder)
    return folder


def _is_listening(address):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(address)) == 0


class Editor:
    """A child Neovim with a screen. What it is told through `vim.notify` is kept in `notices`."""

    def __init__(self, version="nvim", *, plugin=ROOT, statusline=STATUSLINE):
        self._folder = tempfile.TemporaryDirectory()
        address = Path(self._folder.name, "socket")
        command = [program("nvim", version), "--clean", "--headless", "--listen", address]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=_environment())
        # An editor that is stuck at a prompt would hang the test.
        self._watchdog = threading.Timer(5 * _TIMEOUT_SECONDS, self.process.kill)
        self._watchdog.start()
        self.wait_for(lambda: _is_listening(address), True)
        self.nvim = pynvim.attach("socket", path=str(address))
        self.nvim.ui_attach(100, 30, ext_linegrid=True)
        self.lua(_INIT, str(plugin))
        self.nvim.options["statusline"] = statusline

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None and self.process.returncode is None:
                messages = self.nvim.funcs.execute("messages")
                assert "traceback" not in messages and ".lua" not in messages, messages
        finally:
            self._watchdog.cancel()
            self.process.kill()
            self.process.wait()
            # pynvim closes its socket only once it has seen the other end go, which takes its
            # loop several turns if messages are still waiting.
            for _ in range(20):
                self.nvim.loop.call_soon(self.nvim.loop.stop)
                self.nvim.loop.run_forever()
            self.nvim.close()
            self._folder.cleanup()

    def lua(self, code, *arguments):
        return self.nvim.exec_lua(code, *arguments)

    def type(self, keys):
        """Types the keys, and waits until the editor has taken them."""
        self.nvim.input(keys)
        self.nvim.eval("0")

    def edit(self, path, content, *, options=""):
        path.write_bytes(content)
        self.type(f":silent edit! {options} {path}<CR>")

    def count(self, buf=0):
        return self.lua("return (require('omnitok').count(...))", buf)

    def text(self):
        """The buffer's text, as Neovim itself writes it."""
        with tempfile.NamedTemporaryFile() as file:
            self.nvim.command("setlocal nofixendofline")
            self.nvim.command(f"silent noautocmd keepalt write! ++ff=unix ++enc=utf-8 {file.name}")
            return Path(file.name).read_bytes()

    def screen(self):
        """The rows as they were last drawn."""
        return self.lua("""
            local rows = {}
            for row = 1, vim.o.lines do
              local cells = {}
              for column = 1, vim.o.columns do cells[column] = vim.fn.screenstring(row, column) end
              rows[row] = table.concat(cells):gsub(" +$", "")
            end
            return rows""")

    def statuslines(self):
        return [row[1:-1] for row in self.screen() if row.startswith("[") and row.endswith("]")]

    def marks(self, kind):
        """The buffer's extmarks of one kind, each as its row, its column and its details."""
        namespace = self.nvim.api.create_namespace(f"omnitok.{kind}")
        marks = self.nvim.api.buf_get_extmarks(0, namespace, 0, -1, {"details": True})
        return [mark[1:] for mark in marks]

    def quit(self):
        """Types `:qa!`, and gives the exit status."""
        with contextlib.suppress(EOFError, OSError):
            self.type(":qa!<CR>")
        return self.process.wait(_TIMEOUT_SECONDS)

    def notices(self):
        return self.lua("return notices")

    def wait_for(self, observe, expected):
        """Waits, with no key typed, until `observe()` gives what is expected."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while (seen := observe()) != expected and time.monotonic() < deadline:
            time.sleep(0.002)
        assert seen == expected, f"{seen!r} is not {expected!r}"

    def shows(self, *statuslines, model="gpt-4o"):
        """Waits for these statuslines, each followed by the model's name if one is given."""
        ending = f" · {model}" if model else ""
        self.wait_for(self.statuslines, [line + ending for line in statuslines])

    def answer(self, keys):
        """Types the keys, and gives the one notice that follows."""
        self.lua("notices = {}")
        self.type(keys)
        self.wait_for(lambda: len(self.notices()), 1)
        return self.notices()[0]

    def health(self):
        """The report of `:checkhealth omnitok`."""
        self.nvim.command("checkhealth omnitok")
        self.wait_for(lambda: self.nvim.current.buffer.options["filetype"], "checkhealth")
        return "\n".join(self.nvim.current.buffer)

    def build(self):
        """Runs `:Omnitok build`, and gives the notice with which it ends."""
        self.lua("notices = {}")
        self.type(":Omnitok build<CR>")
        self.wait_for(lambda: len(self.notices()), 2)
        return self.notices()[1]
