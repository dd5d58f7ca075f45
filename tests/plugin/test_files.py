"""`:Omnitok files`, `count_files` and `:Omnitok context`."""

import os
from pathlib import Path

import pytest

from tests.cli.shell import git, plant, records
from tests.cli.test_folders import BINARY
from tests.cli.test_saved_files import COMMENTS, MARKED, code

ODD_NAME = "100%{1+1} `touch ran` [a].txt"
FILES = {
    ".gitignore": b"*.log\n",
    "ignored.log": b"word " * 50,
    "src/large.txt": b"one two three four five\n",
    "src/ignored.log": b"word " * 50,
    "src/image.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "src/deep/windows.txt": "\ufeffone\r\ntwo\r\n".encode("utf-16-le"),
    f"src/{ODD_NAME}": b"\xef\xbb\xbfone\r\n",
}


@pytest.fixture(autouse=True)
def project(version):
    Path(".git").mkdir()
    for name, content in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
    Path("src/link.txt").symlink_to("large.txt")


def entries(editor):
    functions = editor.nvim.funcs
    found = functions.getqflist()
    return [
        (entry["module"] or functions.bufname(entry["bufnr"]), entry["text"]) for entry in found
    ]


def count_files(editor, paths, options=None):
    script = """local paths, opts = ...
        answer = nil
        require("omnitok").count_files(paths, opts, function(err, counts, exact)
          answer = { err = err, counts = counts, exact = exact }
        end)"""
    editor.lua(script, paths, options or {})
    editor.wait_for(lambda: editor.lua("return answer ~= nil"), True)
    return editor.lua("return answer")


def test_files_fills_the_quickfix_list_largest_first(editor):
    summary = "12 tokens in 3 files · 12% of 100 · gpt-4o · 1 binary file left out"
    assert editor.answer(":Omnitok files src<CR>") == summary
    assert editor.nvim.funcs.getqflist({"title": 0})["title"] == summary
    assert entries(editor) == [
        ("src/large.txt", "6 tokens"),
        ("src/deep/windows.txt", "4 tokens"),
        (f"src/{ODD_NAME}", "2 tokens"),
        ("src/deep/", "4 tokens in 1 file"),
    ]


def test_files_takes_the_argument_list_wildcards_and_open_buffers(editor):
    editor.type(":args src/large.txt new.txt<CR>Osix<Esc>:next<CR>iHello<Esc>")
    assert editor.answer(":Omnitok files<CR>").startswith("10 tokens in 2 files")
    assert editor.answer(":Omnitok files src src/link.txt<CR>").startswith("14 tokens in 3 files")
    assert editor.answer(":Omnitok files src/*/*.txt %<CR>").startswith("6 tokens in 2 files")
    [name] = editor.nvim.funcs.getcompletion("Omnitok files src/1", "cmdline")
    assert editor.answer(f":Omnitok files {name}<CR>").startswith("2 tokens in 1 file ")
    assert not Path("ran").exists()


def test_count_files(editor):
    editor.type(":edit src/large.txt<CR>Cनमस्ते<Esc>")
    counts = {"src/large.txt": 5, "src/deep/windows.txt": 4, f"src/{ODD_NAME}": 2}
    assert count_files(editor, ["src"]) == {"counts": counts, "exact": True}
    answer = count_files(editor, ["./src/large.txt", "ignored.log"], {"model": "gpt-4"})
    assert answer["counts"] == {"./src/large.txt": 7, "ignored.log": 51}
    assert "gpt-4o" in count_files(editor, ["src"], {"model": "gpt4o"})["err"]
    assert editor.notices() == []


def test_a_file_that_is_not_utf8_is_an_estimate(editor):
    Path("latin.txt").write_bytes("café crème".encode("cp1252"))
    assert editor.answer(":Omnitok files latin.txt<CR>").startswith("~3 tokens in 1 file")


@pytest.mark.slow
def test_the_files_and_their_counts_are_the_shells(editor):
    plant(BINARY)
    plant({encoding: code(encoding).encode(encoding) for encoding in COMMENTS})
    text = "\ufeff" + code("gbk").replace("\n", "\r\n")
    plant({encoding: text.encode(encoding) for encoding in MARKED})
    plant({"empty": "", "tracked.log": "one two"})
    git("init")
    git("add", "--force", "tracked.log")
    shell = {f["path"]: f["num_tokens"] for f in records("count", "--json", ".")[0]["files"]}
    assert {"tracked.log", "big5", "utf-32-be"} < shell.keys()
    assert count_files(editor, ["."]) == {"counts": shell, "exact": False}


def test_files_that_cannot_be_read_are_one_message(editor):
    os.mkfifo("pipe")
    with open("huge.txt", "wb") as file:
        file.write(b"text\n" * 300_000)
        file.truncate(200 << 20)
    for name, cause in [("gone", "No such file"), ("pipe", "regular"), ("huge.txt", "128 MiB")]:
        message = editor.answer(f":Omnitok files {name}<CR>")
        assert name in message and cause in message
    answer = count_files(editor, ["gone", "pipe", "src/large.txt"])
    assert answer["counts"] == {"src/large.txt": 6}
    assert answer["err"].endswith("(and 1 more)")


def test_finding_nothing_to_count_is_an_error(editor):
    Path("empty").mkdir()
    assert editor.answer(":Omnitok files empty<CR>") == "omnitok: there is no text file to count"
    Path("empty/image.png").write_bytes(FILES["src/image.png"])
    assert count_files(editor, ["empty"])["err"].endswith("to count, only 1 binary file")


def test_the_context_takes_quickfix_entries_and_buffers(editor):
    def context(command):
        return editor.answer(f":{command}<CR>").split(" · ")[0].removeprefix("Context: ")

    editor.type("iHello<Esc>")
    editor.answer(":Omnitok files src<CR>")
    assert context("Omnitok context add --quickfix") == "12 tokens in 3 files"
    assert context("copen<CR>:2,3Omnitok context remove") == "6 tokens in 1 file"
    assert context("cclose | Omnitok context add --buffers") == "8 tokens in 2 files"
    assert context("Omnitok context list") == "8 tokens in 2 files"
    assert entries(editor) == [("src/large.txt", "6 tokens"), ("", "2 tokens")]


def test_instructions_lists_what_the_shell_command_does(version, monkeypatch, tmp_path, request):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    editor = request.getfixturevalue("editor")
    assert "omnitok: " in editor.answer(":Omnitok instructions<CR>")
    plant({"CLAUDE.md": "Read @src/large.txt\nand @gone.md\n", "src/CLAUDE.md": "Later."})
    plant({"AGENTS.md": "Be brief.\n"})
    [shell] = records("instructions", "--agent", "claude", "--json")
    title = editor.answer(":Omnitok instructions --agent claude<CR>")
    assert title == f"~{shell['num_tokens']} tokens for Claude Code"
    assert editor.nvim.funcs.getqflist({"title": 0})["title"] == title
    names, texts = zip(*entries(editor), strict=True)
    assert names == ("CLAUDE.md", "src/large.txt", "src/CLAUDE.md", "CLAUDE.md", "Claude Code")
    assert "always" in texts[1] and "on demand" in texts[2] and "gone.md" in texts[3]
    assert texts[4] == f"counted for {shell['model']}, without its own prompt and tools"
    assert editor.nvim.funcs.getqflist()[3]["lnum"] == 2
    assert editor.answer(":Omnitok instructions --model gpt-4 .<CR>").endswith("3 tokens for Codex")
