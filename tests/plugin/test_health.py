"""The health check and the help file."""

import os
import re
import shutil

import pytest

from devkit.fixtures import ROOT
from devkit.neovim import Editor, copy_without_library


def test_health_is_clean(version, tmp_path):
    shutil.copytree(ROOT / "lua", tmp_path / "lua")
    with Editor(version, plugin=tmp_path) as editor:
        report = editor.health()
    assert "gpt-4o loads, and runs on the engine omnitok" in report
    assert "WARNING" not in report and "ERROR" not in report


@pytest.mark.slow
def test_each_complaint_of_health_says_what_to_try(version, tmp_path):
    def complaints(editor):
        report = editor.health()
        found = re.findall(r"(?:WARNING|ERROR) (.*)", report)
        assert report.count("ADVICE") == len(found)
        return " ".join(found)

    with Editor(version, plugin=copy_without_library(tmp_path)) as editor:
        editor.lua("vim.env.PATH = ''")
        assert re.search("neither built nor downloaded.*not built", complaints(editor))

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


def test_the_help_names_every_public_function(editor):
    text = (ROOT / "doc/omnitok.txt").read_text()
    functions, methods = editor.lua("""
        local omnitok = require("omnitok")
        local tok = omnitok.from_pretrained("gpt-4o")
        return { vim.tbl_keys(omnitok), vim.tbl_keys(getmetatable(tok)) }""")
    assert set(functions) == set(re.findall(r"\*omnitok\.(\w+)\(\)\*", text))
    assert set(methods) - {"__index"} == set(re.findall(r"tok:(\w+)\(", text))
