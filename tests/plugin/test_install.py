"""Building the library, the health check and the help file."""

import os
import re
import shutil
import subprocess

from tests.material import ROOT, program
from tests.neovim import Editor, copy_without_library


def health(editor):
    editor.nvim.command("checkhealth omnitok")
    editor.wait_for(lambda: editor.nvim.current.buffer.options["filetype"], "checkhealth")
    return "\n".join(editor.nvim.current.buffer)


def use_cargo(editor, folder, script):
    """A stand-in for cargo, whose real build is tested below."""
    cargo = folder / "bin/cargo"
    cargo.parent.mkdir(exist_ok=True)
    cargo.write_text(f"#!/bin/sh\n{script}\n")
    cargo.chmod(0o755)
    editor.lua("vim.env.PATH = ...", str(cargo.parent))


def build(editor):
    editor.lua("notices = {}")
    editor.type(":Omnitok build<CR>")
    editor.wait_for(lambda: len(editor.notices()), 2)
    return editor.notices()[1]


def test_a_build_fails_in_one_line_or_takes_effect_at_once(version, tmp_path):
    with Editor(version, plugin=copy_without_library(tmp_path)) as editor:
        editor.type("iHello, world!<Esc>")
        editor.shows("~4 tok")
        editor.lua("vim.env.PATH = ''")
        assert "install Rust" in build(editor)
        use_cargo(editor, tmp_path, "echo 'error: linker `cc` not found' >&2; exit 101")
        assert "(error: linker `cc` not found)" in build(editor)

        library = ROOT / "lua/omnitok/native.so"
        report = f'{{"target": {{"name": "omnitok_native"}}, "filenames": ["{library}"]}}'
        use_cargo(editor, tmp_path, f"echo '{report}'")
        assert build(editor) == "omnitok: its library is built"
        editor.wait_for(lambda: editor.statuslines()[0][:5], "4 tok")

        installed = tmp_path / "lua/omnitok/native.so"
        loaded_inode = installed.stat().st_ino
        assert "restart Neovim" in build(editor)
        assert installed.stat().st_ino != loaded_inode
        assert editor.count() == 4


def test_build_lua_runs_cargo(version):
    library = ROOT / "lua/omnitok/native.so"
    old_inode = library.stat().st_ino
    subprocess.run([program("nvim", version), "--clean", "-l", ROOT / "build.lua"], check=True)
    assert library.stat().st_ino != old_inode
    with Editor(version) as editor:
        assert editor.count() == 0


def test_health_is_clean(version, tmp_path):
    shutil.copytree(ROOT / "lua", tmp_path / "lua")
    with Editor(version, plugin=tmp_path) as editor:
        report = health(editor)
    assert "gpt-4o loads, and runs on the engine omnitok" in report
    assert "WARNING" not in report and "ERROR" not in report


def test_each_complaint_of_health_has_a_cure(version, tmp_path):
    def complaints(editor):
        report = health(editor)
        found = re.findall(r"(?:WARNING|ERROR) (.*)", report)
        assert report.count("ADVICE") == len(found)
        return " ".join(found)

    with Editor(version, plugin=copy_without_library(tmp_path)) as editor:
        editor.lua("vim.env.PATH = ''")
        assert re.search("cargo is not on PATH.*not built", complaints(editor))

    (tmp_path / "lua/omnitok/native.so").write_text("not a library")
    with Editor(version, plugin=tmp_path) as editor:
        assert "does not load" in complaints(editor)

    shutil.copy2(ROOT / "lua/omnitok/native.so", tmp_path / "lua/omnitok")
    os.utime(tmp_path / "lua/omnitok/native.so", (1e9, 1e9))
    (tmp_path / "rust").mkdir()
    (tmp_path / "rust/newer.rs").touch()
    for model, expected in [("claude-opus-4", "estimates"), ("gpt4o", "gpt-4o")]:
        with Editor(version, plugin=tmp_path) as editor:
            editor.lua("require('omnitok').setup({ model = ... })", model)
            assert re.search(f"older than its sources.*{expected}", complaints(editor))


def test_the_help_has_every_tag_that_it_links_to(editor, tmp_path):
    shutil.copytree(ROOT / "doc", tmp_path / "doc")
    editor.nvim.command(f"set runtimepath^={tmp_path} | helptags {tmp_path}/doc")
    text = (ROOT / "doc/omnitok.txt").read_text()
    subcommands = editor.nvim.funcs.getcompletion("Omnitok ", "cmdline")
    tags = {*re.findall(r"(?<=\s)\|(\S+)\|", text), *(f":Omnitok-{name}" for name in subcommands)}
    for tag in tags:
        editor.nvim.api.cmd({"cmd": "help", "args": [tag]}, {})
        assert f"*{tag}*" in editor.nvim.current.line
