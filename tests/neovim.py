"""Runs Lua in a real Neovim that has this plugin and nothing else."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.material import ROOT, program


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
        done = subprocess.run(command, input=given, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
