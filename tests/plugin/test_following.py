"""Whatever is typed, the count is that of a fresh encode of what Neovim would write."""

import os
import random

import pytest

SAMPLE = """def main():
    print("Hello, world!")  # don't

\tx = 1234567;
// 中文，😀 é <|endoftext|>
  \n\nThe end.\n""".encode()

WORDS = ["word", " ", "  ", "<CR>", "<CR>", "<BS>", "<C-W>", "<Tab>", "12", "'s", ";", "/", "中"]
WORDS += ["😀", "\u0301", "<lt>|endoftext|>", "<C-V>000", "<C-V><CR>", "The quick brown fox. "]
MOTIONS = ["gg", "G", "3j", "2k", "w", "5w", "b", "$", "0", "50%", "20%", "80%", "}"]
EDITS = ["x", "3x", "dd", "3dd", "dw", "D", "J", "3J", "gJ", "p", "P", "yyp", "y5jP", "yapP", "ddp"]
EDITS += ["u", "u", "3u", "<C-R>", "g-"]
EDITS += [">>", ">ap", "~", "guj", "rZ", "r<CR>", "<C-A>", "gqj", "."]
EDITS += ["<C-V>2jld", "<C-V>2jI# <Esc>", "<C-V>j$A;<Esc>", "<C-V>jlcab<Esc>", "vjd", "Vjp", "vep"]
RARE_EDITS = ["ggdG", "ggdGu", "ggVGp", "gggUG", "ggguG", "ggyGP", "Gdd", "Go<Esc>", "dG", "dgg"]
COMMANDS = ["%s/e/E e/g", r"%s/ /\r/", r"%s/;\n//", "g/12/d", "g/fox/normal! J", "sort", "m0", "t$"]
COMMANDS += ["set invendofline", "retab 4", "edit!", "edit! ++enc=latin1", "1d|$d", "earlier 3"]
COMMANDS += ["call setline('$', 'last')", "call append(0, ['a', ''])", "read %", "%!cat"]
COMMANDS += ["call nvim_buf_set_lines(0, 0, -1, 0, [])"]
COMMANDS += ["call nvim_buf_set_text(0, 0, 0, 0, 0, ['', ''])"]


def random_keys(rng):
    """One edit after a motion."""
    typed = "".join(rng.choices(WORDS, k=rng.randint(1, 8)))
    kinds = [
        f"{rng.choice('iaoOAR')}{typed}",
        rng.choice(EDITS),
        rng.choice(RARE_EDITS),
        f":silent! {rng.choice(COMMANDS)}<CR>",
    ]
    return rng.choice(MOTIONS) + rng.choices(kinds, [8, 8, 1, 3])[0] + "<Esc>"


def last_event(editor):
    return editor.lua("return events[#events] and events[#events].count")


@pytest.mark.slow
def test_thousands_of_seeded_edits(editor, reference, tmp_path):
    rng = random.Random(4)
    editor.edit(tmp_path / "a.txt", SAMPLE * 12, options="++bad=keep")
    editor.type("yy")
    for step in range(1500):
        # Several edits in one go are read together.
        keys = "".join(random_keys(rng) for _ in range(rng.choice([1, 1, 1, 3])))
        editor.type(keys)
        # Half of the time nothing asks for the count, and it has to follow by itself.
        count = editor.count() if step % 2 else None
        text = editor.text()
        if count is None:
            editor.wait_for(lambda: last_event(editor), reference(text))
        else:
            assert count == reference(text), (step, keys)
        if len(text) > 30_000:
            editor.type(":silent edit!<CR>")


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        ["ggdG", "u", "<C-R>", "iab<Esc>"],
        [":call nvim_buf_set_lines(0, 0, -1, 1, [])<CR>", "oab<Esc>"],
        ["yj", "ggVGp", "u"],
        ["3J", "u", ":%s/e/\\r/g<CR>", "u", ":g/e/d<CR>", "u", "gg<C-V>4jlcxy<Esc>", "u"],
        ["gUG"],
        ["dd", ":e!<CR>", "dd", ":e! ++enc=latin1<CR>", "dd"],
        [":%s/e/a long preview/g", "<Esc>", "x"],
        [":set noendofline<CR>", "Go<Esc>", "dd", "dd", ":set endofline<CR>"],
        ["Gcc1<Esc>", ":noautocmd set noendofline<CR>"],
        ["ia<C-V>000b<Esc>"],
    ],
    ids=lambda steps: " ".join(steps)[:30],
)
def test_the_statusline_follows_an_awkward_edit(editor, reference, tmp_path, steps):
    editor.edit(tmp_path / "a.txt", SAMPLE)
    editor.count()
    for keys in steps:
        editor.type(keys)
        if editor.nvim.funcs.mode() == "n":
            count = reference(editor.text())
            editor.shows(f"{count} tok · {count}%")


def test_a_file_counts_as_the_editor_shows_it(editor, reference, tmp_path):
    for index, (content, options, text) in enumerate(
        [
            (b"", "", b""),
            (b"\n", "", b"\n"),
            (b"no line feed", "", b"no line feed"),
            (b"\xef\xbb\xbfa b\r\n\r\nc;\r\n", "", b"a b\n\nc;\n"),
            ("中文\n".encode("utf-16"), "", "中文\n".encode()),
            (b"a\0\0b\n", "", b"a\0\0b\n"),
            (b"a\xff\xe4\xb8 b\n", "++enc=utf-8 ++bad=keep", b"a\xff\xe4\xb8 b\n"),
            (binary := random.Random(0).randbytes(50_000), "++bin", binary),
        ]
    ):
        editor.edit(tmp_path / str(index), content, options=options)
        assert editor.count() == reference(text), content[:20]
    assert editor.notices() == []


def test_autoread(editor, reference, tmp_path):
    path = tmp_path / "a.txt"
    editor.edit(path, b"one\n")
    editor.shows("2 tok · 2%")
    path.write_bytes(SAMPLE)
    os.utime(path, (0, 0))
    editor.type(":checktime<CR>")
    editor.wait_for(lambda: last_event(editor), reference(SAMPLE))
    editor.type("dd")
    editor.wait_for(lambda: last_event(editor), reference(editor.text()))


def test_the_event_comes_only_for_a_new_count_and_may_count(editor):
    editor.shows("0 tok · 0%")
    editor.lua("""
        events = {}
        vim.api.nvim_create_autocmd("User", { pattern = "OmnitokCount", callback = function(event)
          inside = require("omnitok").count(event.data.buf)
        end })""")
    editor.type("iword<Esc>")
    editor.shows("2 tok · 2%")
    editor.type("rk")
    assert editor.count() == editor.lua("return inside") == 2
    assert editor.lua("return events") == [{"buf": 1, "count": 2, "model": "gpt-4o", "exact": True}]
