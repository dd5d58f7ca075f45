"""What the statusline shows."""

import random

import pytest

import omnitok
from devkit.neovim import Editor, copy_without_library
from tests.plugin.test_following import SAMPLE


def test_it_works_without_setup_and_loads_nothing_before_its_use(version):
    with Editor(version, statusline="") as editor:
        assert editor.lua("return package.loaded.omnitok") is None
        editor.type("iHello, world!<Esc>")
        assert editor.count() == 4
        assert editor.lua("return (require('omnitok').statusline())").startswith("4 tok")


def test_figures_and_highlights_as_the_window_fills(editor):
    editor.lua("require('omnitok').setup({ context_window = 128000 })")
    for count, text, group in [
        (9_999, "9999 tok · 8%", None),
        (12_412, "12.4k tok · 10%", None),
        (102_400, "102.4k tok · 80%", "OmnitokWarn"),
        (127_999, "128.0k tok · 99%", "OmnitokWarn"),
        (128_000, "128.0k tok · 100%", "OmnitokFull"),
        (999_999, "1.0M tok · 781%", "OmnitokFull"),
    ]:
        editor.nvim.current.buffer[:] = [" a" * (count - 1)]
        editor.shows(text)
        assert editor.lua("return select(2, require('omnitok').statusline())") == group
        drawn = editor.lua("return vim.api.nvim_eval_statusline(vim.o.stl, { highlights = true })")
        assert (group or "StatusLine") in [part["group"] for part in drawn["highlights"]]


def test_a_plain_item_and_an_escaped_one_show_the_same(editor):
    editor.type("iword<Esc>")
    for item in [
        "%{v:lua.require'omnitok'.statusline()}",
        "%{%v:lua.require'omnitok'.statusline({'escape': 1})%}",
    ]:
        editor.nvim.options["statusline"] = f"[{item}]"
        editor.shows("2 tok · 2%")


def test_the_shells_variable_names_the_model_unless_an_option_does(editor):
    editor.type("iword<Esc>:let $OMNITOK_MODEL = 'gpt-4' | redrawstatus<CR>")
    editor.shows("2 tok · 2%", model="gpt-4")
    editor.lua("require('omnitok').setup({ model = 'gpt-5' })")
    editor.shows("2 tok · 0%", model="gpt-5")


def test_a_format_file_types_and_a_standing_budget(editor):
    editor.type("ione two three<Esc>")
    for budget, text, group in [
        (5, "4 tok · 80% of 5", "OmnitokWarn"),
        ("8k", "4 tok · 0% of 8000", None),
        ("50%", "4 tok · 0% of 64.0k", None),
    ]:
        editor.lua("require('omnitok').setup({ budget = ... })", budget)
        editor.shows(text)
        assert editor.lua("return select(2, require('omnitok').statusline())") == group
    assert editor.answer(":Omnitok yank<CR>") == "4 tokens yanked"
    editor.lua("""require("omnitok").setup({ filetypes = { "text" },
      format = function(parts) return parts.model .. ": " .. parts.count end })""")
    editor.shows("", model=None)
    editor.type(":setfiletype text<CR>")
    editor.shows("gpt-4o: 4", model=None)


def test_a_models_password_and_token_are_never_shown(editor, server_url):
    url = server_url.replace("//", "//me:hunter2@") + "/tokenizer.json?token=hunter2"
    editor.lua("vim.g.omnitok_model = ...; vim.cmd('redrawstatus')", url)
    editor.count()
    shown = [editor.answer(f":Omnitok {command}<CR>") for command in ["count", "model"]]
    editor.type(":Omnitok buffers<CR>")
    editor.wait_for(lambda: "total for" in editor.nvim.funcs.execute("messages"), True)
    shown += [editor.nvim.funcs.execute("messages"), *editor.statuslines(), editor.health()]
    assert all("127.0.0.1" in text and "hunter2" not in text for text in shown)


def test_an_estimate_is_marked(editor):
    editor.type("iword<Esc>:Omnitok model claude-opus-4<CR>")
    count = omnitok.from_pretrained("claude-opus-4").count("word\n")
    editor.shows(f"~{count} tok · {count}%", model="claude-opus-4")
    assert editor.lua("return { require('omnitok').count() }") == [count, False]


@pytest.mark.slow
@pytest.mark.parametrize("option", ["inclusive", "exclusive"])
def test_a_selection_counts_as_what_is_yanked(editor, reference, tmp_path, option):
    rng = random.Random(1)
    editor.edit(tmp_path / "a.txt", SAMPLE + b"a\0b c\nlast\n")
    total = editor.count()
    editor.type(f":set selection={option}<CR>")
    motions = ["j", "k", "2j", "w", "3w", "b", "e", "l", "h", "$", "0", "G", "o"]
    for _ in range(150):
        start = f"{rng.randint(1, 10)}G0{rng.randint(1, 9)}l"
        keys = start + rng.choice("vvV") + "".join(rng.choices(motions, k=rng.randint(0, 3)))
        editor.type(f"{keys}y")
        yanked = "\n".join(line.replace("\n", "\0") for line in editor.nvim.funcs.getreg("", 1, 1))
        yanked += "\n" * (editor.nvim.funcs.getregtype() == "V")
        editor.type(keys)
        editor.shows(f"{reference(yanked)}/{total} tok · {total}%")
        editor.type("<Esc>")
        editor.shows(f"{total} tok · {total}%")


def test_a_block_and_a_closed_fold(editor, reference, tmp_path):
    editor.edit(tmp_path / "a.txt", b"one two three\nab\0c d\n\nfour five six seven\nend\n")
    total = editor.count()
    for keys, text in [
        ("gg0l<C-V>j3l", "ne tw\nb\0c "),
        ("gg0w<C-V>3j$", "two three\nc d\n\n five six seven"),
        ("ggzfjV", "one two three\nab\0c d\n"),
    ]:
        editor.type(f"<Esc>{keys}")
        editor.shows(f"{reference(text)}/{total} tok · {total}%")


def test_each_window_has_its_own_count(editor):
    editor.type("ione two<Esc>:split<CR>:new<CR>ione<Esc><C-W>j0ve")
    editor.shows("2 tok · 2%", "1/3 tok · 3%", "3 tok · 3%")


def test_a_terminal_is_not_counted(editor):
    editor.shows("0 tok · 0%")
    editor.type(":lua events = {}<CR>:terminal echo some words; cat<CR>")
    editor.wait_for(lambda: editor.screen()[0], "some words")
    editor.shows("", model=None)
    assert editor.lua("return events") == []
    assert "a terminal is not counted" in editor.answer(":Omnitok count<CR>")


def test_a_model_that_fails_is_reported_once(editor):
    editor.lua("require('omnitok').setup({ model = 'gpt4o' })")
    editor.type("ia<Esc>:new<CR>ib<Esc>")
    editor.shows("? tok", "? tok", model="gpt4o")
    editor.type("ic<Esc>")
    [notice] = editor.notices()
    assert "gpt-4o" in notice
    editor.type(":Omnitok model gpt-4<CR>")
    editor.wait_for(lambda: [line[:5] for line in editor.statuslines()], ["2 tok", "2 tok"])


def test_without_its_library_it_guesses_and_says_once_how_to_build(version, tmp_path):
    with Editor(version, plugin=copy_without_library(tmp_path)) as editor:
        editor.type("iHello, world!<Esc>")
        editor.shows("~4 tok", model=None)
        editor.type("yyp")
        editor.shows("~7 tok", model=None)
        assert editor.notices() == ["omnitok: its library is not built; run :Omnitok build"]
        for command in ["count", "show", "budget 1", "buffers", "model gpt-4"]:
            assert "run :Omnitok build" in editor.answer(f":Omnitok {command}<CR>")
