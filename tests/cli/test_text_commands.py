"""`truncate`, `chunk`, `show` and `models`."""

import pytest

import omnitok
from devkit import models
from tests.cli.shell import plant, records, run

TEXT = "First things first. 中文也行 😀\n\nThen a second paragraph,\nin two lines.\n" * 5


@pytest.mark.parametrize("keep", ["start", "end", "ends"])
def test_truncate_prints_only_what_fits(keep):
    expected = omnitok.from_pretrained("gpt-4o").truncate(TEXT, 12, keep=keep)
    assert run("truncate", "-n", "12", "--keep", keep, stdin=TEXT.encode()) == (0, expected, "")


def test_truncate_labels_several_inputs():
    assert run("truncate", "-n", "2", "hello.txt", "-", stdin=b"a\n")[1] == (
        "==> hello.txt <==\nHello,\n==> standard input <==\na\n"
    )
    assert records("truncate", "--json", "-n", "2", "hello.txt", "-") == [
        {"path": "hello.txt", "text": "Hello,", "num_tokens": 2, "truncated": True, "exact": True},
        {"path": "-", "text": "", "num_tokens": 0, "truncated": False, "exact": True},
    ]


@pytest.mark.parametrize("overlap", [0, 6])
def test_chunks_of_a_folder_cover_each_text(overlap):
    plant({"x/a.txt": TEXT.replace("\n", "\r\n").encode("utf-16"), "x/b.bin": b"\0"})
    chunks = records("chunk", "-n", "20", "--overlap", str(overlap), "x")
    expected = omnitok.from_pretrained("gpt-4o").chunk(TEXT, 20, overlap=overlap)
    assert len(chunks) > 5

    def lines(part):
        return [TEXT.count("\n", 0, at) + 1 for at in (part.start, part.end - 1)]

    assert [list(chunk.values()) for chunk in chunks] == [
        ["x/a.txt", index, part.start, part.end, *lines(part), part.num_tokens, True, part.text]
        for index, part in enumerate(expected)
    ]


def test_show_without_colours():
    assert run("show", "hello.txt")[1] == "Hello│,│ world│!\n"
    assert run("show", stdin=b"a\n\nb\n")[1] == "a│↵\n↵\nb│↵\n"
    assert run("show", "--ids", "-m", "gpt2", stdin="a😀\n".encode())[1] == (
        "a[64]│😀[47249 222]│↵[198]\n"
    )
    assert "\x1b[" in run("show", "hello.txt", FORCE_COLOR="1")[1]


def test_show_has_markers_and_what_the_model_drops():
    bert = str(models.hub(models.BERT))
    assert run("show", "-m", bert, "--add-special-tokens", "hello.txt")[1] == (
        "[CLS]│Hello│,│ │world│!│[SEP]\n"
    )


def test_show_as_json():
    [shown] = records("show", "--json", "hello.txt")
    assert shown["tokens"][2] == {"id": 2375, "start": 6, "end": 12, "text": " world"}


def test_every_listed_model_loads_as_it_is_listed():
    [listed] = records("models", "--json")
    assert ["gpt-4o", "o200k_base", True, 128_000] in [list(row.values()) for row in listed]
    for row in listed:
        tokenizer = omnitok.from_pretrained(row["name"], estimate=True)
        assert (tokenizer.exact, tokenizer.context_window) == (row["exact"], row["context_window"])


def test_models_can_be_searched():
    lines = [line.split() for line in run("models", "GPT-4O")[1].splitlines()]
    assert ["gpt-4o", "o200k_base", "128,000"] in lines
    assert all("gpt-4o" in line[0] for line in lines[1:])
    assert "Hub repository" in run("models", "llama")[2]
