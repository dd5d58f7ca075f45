"""`:Omnitok context`, and the commands that include it."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def project(version):
    Path("src/deep").mkdir(parents=True)
    Path("src/a.txt").write_text("one two three four five\n")
    Path("src/deep/b.md").write_bytes("\ufeff```\r\ntwo\r\n".encode("utf-16-le"))
    Path("lines.txt").write_text("".join(f"line {number}\n" for number in range(1, 10)))


@pytest.fixture
def editor(editor):
    editor.type("iHello<Esc>")
    return editor


def register(editor):
    return editor.nvim.funcs.getreg('"')


def test_the_total_follows_buffers(editor):
    assert editor.answer(":Omnitok context add src<CR>").startswith("Context: 10 tokens in 2 files")
    editor.shows("12 tok · 12% · with 2 files")
    editor.type(":Omnitok context add<CR>:split src/a.txt<CR>Osix<Esc>")
    editor.shows(*["14 tok · 14% · with 2 files"] * 2)
    editor.type(":bdelete!<CR>")
    editor.shows("12 tok · 12% · with 2 files")
    editor.type(":Omnitok context remove src/deep<CR>")
    editor.shows("8 tok · 8% · with 1 file")
    editor.type(":Omnitok context clear<CR>")
    editor.shows("2 tok · 2%")


def test_a_folder_follows_other_programs_with_no_key_typed(editor):
    editor.answer(":Omnitok context add src<CR>")
    Path("src/a.txt").write_text("word " * 80 + "word")
    editor.shows("87 tok · 87% · with 2 files")
    Path("src/a.txt").unlink()
    editor.shows("6 tok · 6% · with 1 file")
    Path("src/new/er").mkdir(parents=True)
    Path("src/new/er/c.txt").write_text("one")
    editor.shows("7 tok · 7% · with 2 files")
    shutil.rmtree("src/new")
    editor.shows("6 tok · 6% · with 1 file")
    assert len(editor.notices()) == 1


def test_a_removed_file_stays_out_and_a_lost_one_is_reported(editor):
    editor.answer(":Omnitok context add src lines.txt<CR>")
    editor.answer(":Omnitok context remove src/a.txt<CR>")
    Path("src/c.txt").write_text("one")
    editor.shows("43 tok · 43% · with 3 files")
    Path("lines.txt").unlink()
    editor.shows("~7 tok · 7% · with 3 files")
    editor.wait_for(lambda: "lines.txt" in editor.notices()[-1], True)
    editor.answer(":Omnitok context remove lines.txt<CR>")
    assert editor.answer(":Omnitok context add src<CR>").startswith("Context: 11 tokens in 3 files")
    assert "gone.txt" in editor.answer(":Omnitok context add gone.txt<CR>")
    editor.shows("13 tok · 13% · with 3 files")


def test_a_member_that_is_written_from_another_buffer(editor):
    editor.answer(":Omnitok context add src/a.txt<CR>")
    editor.type(":silent file notes.txt | silent write! src/a.txt<CR>")
    editor.shows("4 tok · 4% · with 1 file")


def test_edits_during_a_recount_are_not_lost(editor):
    for number in range(30):
        Path(f"{number}.in").write_text("one\n")
    editor.lua("""members = vim.tbl_map(vim.fn.bufadd, vim.fn.glob("*.in", false, true))
        vim.tbl_map(vim.fn.bufload, members)""")
    editor.answer(":Omnitok context add *.in<CR>")
    editor.lua("""vim.cmd("doautocmd FocusGained")
        require("omnitok").statusline()
        for _, buf in ipairs(members) do
          vim.wait(1)
          vim.fn.setbufline(buf, 1, "one two")
        end""")
    editor.shows("92 tok · 92% · with 30 files")


def test_ranges_follow_edits_and_outlast_their_buffer(editor):
    editor.type(":split lines.txt<CR>")
    assert "8 tokens in 1 file" in editor.answer(":2,3Omnitok context add<CR>")
    assert "12 tokens in 1 file" in editor.answer(":3,4Omnitok context add<CR>")
    assert "16 tokens in 1 file" in editor.answer(":9Omnitok context add<CR>")
    editor.type("ggOnew<Esc>4Gdd:silent write | bdelete<CR>")
    editor.shows("14 tok · 14% · with 1 file")
    editor.answer(":Omnitok context yank<CR>")
    assert register(editor).startswith(
        "lines.txt:3-4\n```\nline 2\nline 4\n```\n\nlines.txt:9-9\n```\nline 9\n```\n"
    )
    editor.answer(":Omnitok context list<CR>")
    [entry] = editor.nvim.funcs.getqflist()
    assert (entry["lnum"], entry["text"]) == (3, "12 tokens in lines 3-4, 9-9")
    assert "34 tokens in 1 file" in editor.answer(":Omnitok context add lines.txt<CR>")


def test_count_and_budget_include_it(editor):
    editor.type("A one two three<Esc>0:Omnitok context add src<CR>")
    editor.shows("15 tok · 15% · with 2 files")
    assert editor.answer(":Omnitok<CR>") == "15 tokens with 2 files · 15% of 100 · gpt-4o"
    assert editor.answer(":1Omnitok<CR>") == "5 tokens · 5% of 100 · gpt-4o"
    assert editor.answer(":Omnitok budget 20<CR>") == "5 tokens to spare with 2 files"
    assert editor.answer(":Omnitok budget 12%<CR>") == "3 tokens over the budget with 2 files"
    assert editor.nvim.api.win_get_cursor(0) == [1, len("Hello one")]
    editor.type(":Omnitok context clear<CR>")
    editor.wait_for(lambda: editor.marks("budget"), [])


def test_yank_gives_each_file_under_its_path(editor, reference):
    files = "src/a.txt\n```\none two three four five\n```\n\nsrc/deep/b.md\n````\n```\ntwo\n````\n"
    whole = f"{files}\n[No Name]\n```\nHello\nthere, and more\n```\n"
    editor.type("othere, and more<Esc>:Omnitok context add src | Omnitok context yank<CR>")
    editor.wait_for(lambda: register(editor), whole)
    assert editor.notices()[-1] == f"{reference(whole)} tokens yanked with 2 files"

    cut = f"{files}\n[No Name]\n```\nHello\nthere\n```\n"
    answer = editor.answer(f":Omnitok yank {reference(cut)}<CR>")
    assert answer == f"{reference(cut)} tokens yanked with 2 files, cut at line 2"
    assert register(editor) == cut
    assert editor.answer(":Omnitok yank 20<CR>").endswith("leaves no room, so nothing was yanked")
    assert editor.answer(":1Omnitok yank 20<CR>") == "2 tokens yanked"


def test_help_and_lists_do_not_get_it(editor):
    editor.answer(":Omnitok context add src<CR>")
    editor.type(":new +setlocal\\ buftype=help<CR>:copen<CR>")
    editor.shows("0 tok · 0%", "12 tok · 12% · with 2 files", "0 tok · 0%")
    editor.answer(":Omnitok context yank a<CR>")
    assert editor.nvim.funcs.getreg("a").endswith("two\n````\n")


def test_a_member_that_cannot_be_read_stops_a_yank(editor):
    editor.answer(":Omnitok context add lines.txt<CR>")
    Path("lines.txt").unlink()
    editor.type(":Omnitok context yank<CR>")
    editor.wait_for(lambda: "lines.txt: No such file" in editor.notices()[-1], True)
    assert register(editor) == ""
