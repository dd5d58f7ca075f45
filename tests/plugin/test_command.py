"""`:Omnitok` and the maps."""

import pytest
import tiktoken

O200K = tiktoken.get_encoding("o200k_base")
SUBCOMMANDS = ["budget", "buffers", "build", "context", "count", "files", "instructions"]
SUBCOMMANDS += ["model", "pick", "request", "sections", "show", "yank"]


@pytest.mark.slow
def test_count(editor):
    editor.type("iHello, world!<CR>one two three<Esc>")
    assert editor.answer(":Omnitok<CR>") == "8 tokens · 8% of 100 · gpt-4o"
    assert editor.answer(":2Omnitok count<CR>") == "4 tokens · 4% of 100 · gpt-4o"
    editor.type(":xmap T <lt>Plug>(omnitok-count)<CR>")
    assert editor.answer("0veT") == "1 token · 1% of 100 · gpt-4o"


def test_no_key_is_mapped(editor):
    maps = [found for mode in "nxi" for found in editor.nvim.api.get_keymap(mode)]
    ours = [found["lhs"] for found in maps if "Omnitok" in found.get("rhs", "")]
    assert len(ours) == 5
    assert all(keys.startswith("<Plug>(omnitok-") for keys in ours)


@pytest.mark.slow
def test_model_for_all_buffers_or_for_one(editor):
    editor.type("iनमस्ते<Esc>yy:new<CR>Vp")
    editor.shows("5 tok · 5%", "5 tok · 5%")
    answer = editor.answer(":Omnitok model gpt-4<CR>")
    assert answer == "Counting with gpt-4 · window of 100 tokens"
    editor.shows("7 tok · 7%", "7 tok · 7%", model="gpt-4")
    assert "this buffer with gpt-4o" in editor.answer(":Omnitok model --buffer gpt-4o<CR>")
    editor.shows("5 tok · 5% · gpt-4o", "7 tok · 7% · gpt-4", model=None)
    assert editor.answer(":Omnitok model<CR>") == "gpt-4o (this buffer)"
    editor.type(":Omnitok model --buffer<CR>")
    editor.shows("7 tok · 7%", "7 tok · 7%", model="gpt-4")


def test_an_unknown_model_leaves_the_one_before(editor):
    editor.answer("iword<Esc>:Omnitok model gpt-4<CR>")
    assert "gpt-4o" in editor.answer(":Omnitok model gpt4o<CR>")
    editor.shows("2 tok · 2%", model="gpt-4")
    assert len(editor.notices()) == 1
    assert editor.answer(":Omnitok model<CR>") == "gpt-4"


def test_a_name_stays_text(editor):
    name = "gpt-4o-100%{execute('qa!')}%#Error#%s"
    editor.answer(f":Omnitok model --buffer {name}<CR>")
    editor.shows("0 tok · 0%", model=name)
    assert editor.answer(":Omnitok count<CR>").endswith(name)


def coloured(editor):
    """The text of each token that is coloured."""
    return [
        "\n".join(
            editor.nvim.api.buf_get_text(0, row, column, more["end_row"], more["end_col"], {})
        )
        for row, column, more in editor.marks("show")
        if "hl_group" in more
    ]


def test_show_colours_each_token_and_follows_edits(editor, tmp_path):
    editor.edit(tmp_path / "a.txt", b"Hello, world!\nsecond;")
    editor.type(":Omnitok show<CR>")
    editor.wait_for(lambda: coloured(editor), ["Hello", ",", " world", "!\n", "second", ";"])
    groups = [more["hl_group"] for _, _, more in editor.marks("show") if "hl_group" in more]
    assert all(map(str.__ne__, groups, groups[1:]))
    editor.type("gg0")
    editor.wait_for(lambda: editor.screen()[0], "Hello, world!  id 13225")
    editor.type("fw")
    editor.wait_for(lambda: editor.screen()[0], "Hello, world!  id 2375")
    editor.type("C𓀀<Esc>")
    ids = " ".join(map(str, O200K.encode("𓀀")))
    editor.wait_for(lambda: editor.screen()[0], f"Hello, 𓀀  ids {ids}")
    editor.type("0C" + "word " * 19 + "<Esc>0")
    editor.wait_for(lambda: editor.screen()[0].split()[-2:], ["id", str(*O200K.encode("word"))])
    editor.type(":Omnitok show<CR>x")
    editor.count()
    assert editor.marks("show") == editor.marks("id") == []


def test_show_keeps_to_the_visible_lines(editor, tmp_path):
    def rows():
        return {row for row, _, _ in editor.marks("show")}

    editor.edit(tmp_path / "a.txt", b"some words\n" * 5000)
    editor.type(":Omnitok show<CR>")
    editor.wait_for(rows, set(range(24)))
    editor.type("3001Gzt")
    editor.wait_for(rows, set(range(3000, 3024)))
    editor.type(":3002,4000fold<CR>")
    editor.wait_for(rows, {3000, *range(4000, 4022)})
    editor.type(":e!<CR>zEgg")
    editor.wait_for(rows, set(range(24)))


def test_budget_marks_jumps_and_follows_edits(editor):
    def marked():
        return [(row, column) for row, column, _ in editor.marks("budget")]

    editor.type("ione two<CR>three four five<Esc>gg0")
    assert editor.answer(":Omnitok budget 4<CR>") == "3 tokens over the budget"
    assert (editor.nvim.api.win_get_cursor(0), marked()) == ([2, 5], [(1, 5)])
    editor.type("``Ia b <Esc>")
    editor.wait_for(marked, [(0, 11)])
    editor.type("jdd0D")
    editor.wait_for(marked, [])
    assert editor.answer(":Omnitok budget 1.5k<CR>") == "1,499 tokens to spare"
    editor.type("uu:nmap B <lt>Plug>(omnitok-budget)<CR>")
    assert editor.answer("1B") == "8 tokens over the budget"
    editor.type("Bx")
    editor.count()
    assert marked() == []


def test_sections_label_each_heading_and_follow_edits(editor, reference):
    def labels():
        return [(row, more["virt_text"][0][0]) for row, _, more in editor.marks("sections")]

    first, second = "# One\n\n```\n# code\n```\n", "## Two\nwords\n"
    editor.nvim.current.buffer[:] = (first + second).splitlines()
    editor.type(":Omnitok sections<CR>")
    for keys, added in [("", ""), ("Gomore words<Esc>", "more words\n")]:
        editor.type(keys)
        sizes = [reference(text + added) for text in [first + second, second]]
        editor.wait_for(labels, [(0, f" {sizes[0]} tokens"), (5, f" {sizes[1]} tokens")])
    editor.type("G500o<Esc>o# Far<Esc>")
    editor.wait_for(labels, [(508, " 3 tokens")])
    editor.type("gg")
    editor.wait_for(lambda: [row for row, _ in labels()], [0, 5])
    editor.type(":Omnitok sections<CR>x")
    editor.count()
    assert labels() == []


def test_yank_takes_what_fits(editor):
    def register(name='"'):
        return editor.nvim.funcs.getreg(name), editor.nvim.funcs.getregtype(name)

    editor.nvim.current.buffer[:] = ["one two", "three four five", *["six"] * 1000]
    assert editor.answer(":Omnitok yank 5<CR>") == "5 tokens yanked, cut at line 2"
    assert register() == register("0") == ("one two\nthree four", "v")
    assert editor.answer(":2,3Omnitok yank 1k a<CR>") == "6 tokens yanked"
    assert register() == register("a") == ("three four five\nsix\n", "V")
    assert editor.answer(":3,$Omnitok yank 1.2k<CR>") == "1,200 tokens yanked, cut at line 602"
    assert register() == ("six\n" * 600, "V")


def test_pick_shows_each_window_and_sets_the_model(editor):
    editor.lua("""vim.ui.select = function(items, opts, on_choice)
      rows = vim.tbl_map(opts.format_item, items)
      on_choice(vim.iter(items):find(function(item) return item.name == choice end))
    end""")
    editor.type(":Omnitok pick<CR>")
    rows = [row.split() for row in editor.lua("return rows")]
    assert rows[0] == ["gpt-4o", "128,000", "tokens"]
    assert [row[0].split("-")[0] for row in rows[1:4]] == ["claude", "gemini", "gpt"]
    assert not {"ada", "babbage-002", "cl100k_base", "gpt-audio-1.5"} & {row[0] for row in rows}
    assert editor.answer(":Omnitok model<CR>") == "gpt-4o"
    editor.answer(":lua choice = 'gpt-4'<CR>:Omnitok pick<CR>")
    assert editor.answer(":Omnitok model<CR>") == "gpt-4"
    editor.answer(":lua choice = 'gpt-5'<CR>:Omnitok pick --buffer<CR>")
    assert editor.answer(":Omnitok model<CR>") == "gpt-5 (this buffer)"


def test_buffers_lists_each_listed_buffer_and_the_total(editor, tmp_path):
    (tmp_path / "unloaded.txt").write_text("word " * 1499 + "word")
    editor.type(
        "iHello, world!<Esc>:badd unloaded.txt<CR>:terminal cat<CR>:new +setlocal\\ nobuflisted<CR>"
    )
    editor.type(":messages clear<CR>:Omnitok buffers<CR>")
    editor.wait_for(
        lambda: " ".join(editor.nvim.funcs.execute("messages").split()),
        "4 1 [No Name] 1,500 2 unloaded.txt 1,504 total for gpt-4o",
    )
    editor.type(":call setbufvar(1, 'omnitok_model', 'gpt-4') | messages clear<CR>")
    editor.type(":Omnitok buffers<CR>")
    editor.wait_for(
        lambda: " ".join(editor.nvim.funcs.execute("messages").split()),
        "4 1 [No Name] 4 total for gpt-4 1,500 2 unloaded.txt 1,500 total for gpt-4o",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Omnitok model claude-haiku-4", ["claude-haiku-4-5"]),
        ("Omnitok model gemini-1", ["gemini-1.5-flash", "gemini-1.5-pro"]),
        ("Omnitok model haiku-4", ["claude-haiku-4-5"]),
        ("Omnitok ", SUBCOMMANDS),
        ("1,2Omnitok c", ["context", "count"]),
        ("Omnitok context ", ["add", "clear", "list", "remove", "yank"]),
        ("Omnitok context add --q", ["--quickfix"]),
        ("Omnitok context list ", []),
        ("Omnitok model -", ["--buffer"]),
        ("Omnitok model --buffer cl1", ["cl100k_base"]),
        ("Omnitok instructions --agent c", ["claude", "codex"]),
        ("Omnitok show ", []),
    ],
)
def test_completion(editor, line, expected):
    assert editor.nvim.funcs.getcompletion(line, "cmdline") == expected


def test_a_mistake_is_one_line(editor):
    for command, expected in [
        ("Omnitok cuont", f"cuont is not one of {', '.join(SUBCOMMANDS)}"),
        ("Omnitok show me", "show takes no argument"),
        ("%Omnitok show", "show takes no range"),
        ("Omnitok files", "as in :Omnitok files ."),
        ("Omnitok files #9", "there is no buffer #9"),
        ("Omnitok context put", "put is not one of add, clear, list, remove, yank"),
        ("Omnitok context clear it", "context clear takes no argument"),
        ("Omnitok context remove", "see :Omnitok context list"),
        ("%Omnitok context remove", "or picks quickfix entries"),
        ("Omnitok context yank", "add files with :Omnitok context add"),
        ("Omnitok instructions --agent", "--model NAME and one folder"),
        ("Omnitok yank", "a register if you like"),
        ("Omnitok yank 5 ab", "ab is not a register; try a letter or +"),
        ("Omnitok yank 0", "nothing was yanked"),
        *[(f"Omnitok budget {bad}", f"8k, not {bad}") for bad in ["-1", "1.5", "1e99", "lots"]],
    ]:
        assert editor.answer(f":{command}<CR>").endswith(expected)
