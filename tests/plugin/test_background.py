"""Large buffers and slow downloads hold nothing up, and what is closed is freed."""

import random
import time

import pytest

PARAGRAPH = b"The quick brown fox, 12345 times;\n\n    jumps over the lazy dog.\n"
LARGE = PARAGRAPH * (10_000_000 // len(PARAGRAPH))


@pytest.mark.slow
def test_edits_during_a_first_count_are_not_lost(editor, reference, tmp_path):
    editor.edit(tmp_path / "large.txt", LARGE)
    assert editor.lua("return (require('omnitok').statusline())") == "… tok · gpt-4o"
    rng = random.Random(0)
    for _ in range(30):
        editor.type(f"{rng.randint(1, 100)}%{rng.choice(['dd', 'oa b<Esc>', 'J', 'Gdd'])}")
    count = reference(editor.text())
    editor.wait_for(lambda: editor.lua("return events[#events].count"), count)
    assert editor.statuslines() == [f"{count / 1e6:.1f}M tok · {count}% · gpt-4o"]


@pytest.mark.parametrize("line", [b"%d words, then more\n", b"\n"], ids=["words", "no safe cut"])
def test_a_large_change_reaches_the_document_in_parts(editor, reference, tmp_path, line):
    editor.lua("require('omnitok.tracker').EDIT_BYTES = 200")
    lines = (line.replace(b"%d", b"%d" % number) for number in range(5000))
    editor.edit(tmp_path / "lines.txt", b"".join(lines))
    rng, keys = random.Random(0), ["900dd", "700yyP", "u", "oa b<Esc>", "800>>", "Gdd", "J"]
    for _ in range(15):
        for _ in range(3):
            editor.type(f"{rng.randint(1, 100)}%{rng.choice(keys)}")
        assert editor.count() == reference(editor.text())
    assert editor.notices() == []


@pytest.mark.slow
@pytest.mark.parametrize("unit", [b" word", b"a" * 8], ids=["words", "unbroken"])
def test_one_line_of_ten_megabytes(editor, tmp_path, unit):
    repeats = 10_000_000 // len(unit)
    editor.nvim.command("syntax off | set nowrap")
    editor.edit(tmp_path / "line.txt", unit * repeats)
    assert editor.count() == repeats
    editor.type(f"{len(unit)}x:Omnitok show<CR>")
    assert editor.count() == repeats - 1
    editor.wait_for(lambda: 0 < len(editor.marks("show")) < 200, True)
    assert editor.notices() == []


def test_a_buffer_wiped_during_its_count(editor, tmp_path):
    for pause in [0, 0.02, 0.1]:
        editor.edit(tmp_path / "large.txt", LARGE)
        editor.type(":Omnitok show | Omnitok budget 5<CR>")
        time.sleep(pause)
        editor.type(":bwipeout<CR>")
        editor.shows("0 tok · 0%")
    assert [notice for notice in editor.notices() if "over the budget" not in notice] == []


@pytest.mark.slow
def test_closed_buffers_free_their_memory(editor, tmp_path):
    def resident_bytes_after_a_visit():
        editor.edit(tmp_path / "large.txt", LARGE)
        editor.count()
        editor.type(":bwipeout<CR>")
        return editor.lua("collectgarbage(); return vim.uv.resident_set_memory()")

    sizes = [resident_bytes_after_a_visit() for _ in range(12)]
    # The allocator keeps some for later. A leak would add more than the text at each visit.
    assert min(sizes[-3:]) - max(sizes[:3]) < 3 * len(LARGE), sizes


def test_a_stalled_download_blocks_neither_typing_nor_quitting(editor, silent_url):
    editor.type(f":Omnitok model {silent_url}<CR>")
    editor.type("istill typing<Esc>")
    editor.shows("… tok", model=silent_url.split("/")[2])
    assert editor.nvim.current.line == "still typing"
    assert editor.notices() == []
    assert editor.quit() == 0


@pytest.mark.slow
def test_quitting_during_a_count(editor, tmp_path):
    editor.edit(tmp_path / "large.txt", random.Random(0).randbytes(5_000_000).hex().encode())
    assert editor.quit() == 0
