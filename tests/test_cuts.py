"""Where the native backend cuts: between tokens, between graphemes, in Markdown and in code."""

import argparse
import ast
import difflib
import inspect
import json
import pickle
import random
from itertools import accumulate, pairwise

import pytest
import regex
from markdown_it import MarkdownIt

import omnitok
from devkit import models, texts
from devkit.fixtures import ROOT
from devkit.neovim import run_lua
from tests.cli.shell import run

KEEPS = ["start", "end", "ends"]
WORDS = "the cookbook of antidisestablishmentarianism unquestionably misrepresents tokenizers"
GRAPHEMES = ["👋🏻", "🇫🇷🇩🇪", "น้ำที่นี่", "e\u0301a\u0308\u0323", "👩‍👩‍👧", "1️⃣", "한국어", "a\r\n"]
PAGE = """\ufeff---
title: no heading
---
Guide
=====

## Install `it`

### From source
Run this, and wait until it has finished:

```sh
# no heading

make all
```
| Name | Meaning |
|---|---|
| one | the first |
| two | the second |

## Use ##

- An item with some words in it.
- Another:

  ~~~
  first line

  second line
  ~~~

> # Quoted
> Text under it. It goes on for a sentence or two. Then it stops.

Last words.
"""


@pytest.fixture
def gpt():
    return omnitok.from_pretrained("gpt-4o")


@pytest.fixture(scope="module", params=["gpt-4o", models.MINILM, models.T5, "llama-spm"])
def tok(request):
    name = request.param
    path = models.hub(name) if "/" in name else models.gguf(name) if "llama" in name else name
    return omnitok.from_pretrained(path)


def test_a_cut_leaves_the_texts_own_tokens(tok):
    ids = tok.encode(WORDS).tokens
    for count in range(1, len(ids)):
        assert tok.truncate(WORDS, count) == tok.decode(ids[:count])
        cut = len(WORDS) - len(tok.truncate(WORDS, count, keep="end"))
        assert any(cut in span for span in tok.offsets(WORDS)) or not tok.fits("izers", count)


@pytest.mark.parametrize("text", ["1234567890" * 90, "中华人民共和国是一个历史悠久的国家" * 20])
def test_a_cut_in_a_long_run_leaves_its_own_tokens(gpt, text):
    ids = gpt.encode(text).tokens
    for count in range(1, len(ids), 7):
        assert gpt.truncate(text, count) == gpt.decode(ids[:count])


@pytest.mark.parametrize("unit", GRAPHEMES)
def test_no_grapheme_is_split_where_one_fits(tok, unit):
    text = unit * 12
    graphemes = regex.findall(r"\X", text)
    places, least = {0, *accumulate(map(len, graphemes))}, max(1, *map(tok.count, graphemes))
    for budget in range(least, least + 8):
        for overlap in (0, budget // 2):
            for chunk in tok.chunk(text, budget, overlap=overlap):
                assert {chunk.start, chunk.end} <= places and chunk.num_tokens <= budget
        assert len(tok.truncate(text, budget)) in places
        assert len(text) - len(tok.truncate(text, budget, keep="end")) in places
        assert set(regex.findall(r"\X", tok.truncate(text, budget, keep="ends"))) <= set(graphemes)


def test_a_grapheme_over_the_budget_is_split(gpt):
    assert [chunk.text for chunk in gpt.chunk("👋🏻" * 4, 5)] == ["👋🏻"] * 4
    assert "".join(chunk.text for chunk in gpt.chunk("👩‍👩‍👧" * 2, 3)) == "👩‍👩‍👧" * 2


def test_the_end_of_a_long_run_of_flags_is_whole_flags(gpt):
    for budget in range(4, 20):
        kept = gpt.truncate("🇫🇷" * 5000, budget, keep="end")
        assert kept == "🇫🇷" * (budget // gpt.count("🇫🇷"))


@pytest.mark.parametrize("keep", KEEPS)
def test_an_ellipsis_marks_a_cut_and_counts(tok, keep):
    rng = random.Random(0)
    for text in [WORDS * 3, *texts.random_texts(60, max_parts=100)]:
        budget, mark = rng.randrange(14, 40), rng.choice(["…§", " [§] ", "§s"])
        options = {"add_special_tokens": rng.random() < 0.5}
        kept = tok.truncate(text, budget, keep=keep, ellipsis=mark, **options)
        assert tok.count(kept, **options) <= budget
        if tok.fits(text, budget, **options):
            assert kept == text
        else:
            start, end = kept.split(mark)
            assert text.startswith(start) and text.endswith(end)
            assert not {"start": end, "end": start, "ends": ""}[keep]


def test_mistakes(gpt):
    with pytest.raises(ValueError, match="too few for the ellipsis"):
        gpt.truncate("a b c d e", 2, ellipsis=" (cut off here)")
    plain = omnitok.from_pretrained("gpt-4o", backend="tiktoken")
    for tok in (gpt, plain):
        with pytest.raises(ValueError, match="format must be text, markdown or code"):
            tok.chunk("a", 1, format="html")
    for format in ("markdown", "code"):
        with pytest.raises(omnitok.UnsupportedError, match="needs the native backend"):
            plain.chunk("a", 1, format=format)
    with pytest.raises(omnitok.UnsupportedError, match="needs the native backend"):
        plain.truncate("a", 1, ellipsis="…")


def blocks_of(text):
    """By another parser: the characters of the headings, and of the tables and the fences."""
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    found = {"heading_open": [], "table_open": [], "fence": []}
    for token in MarkdownIt().enable("table").parse(text):
        if token.type in found:
            start, end = (starts[line] for line in token.map)
            found[token.type].append((start, start + len(text[start:end].rstrip())))
    return found["heading_open"], found["table_open"] + found["fence"]


@pytest.mark.parametrize("overlap", [0, 12])
@pytest.mark.parametrize("budget", [30, 47, 128, 400])
def test_markdown_chunks_follow_the_structure(gpt, budget, overlap):
    page = PAGE[PAGE.index("Guide") :]
    pages = [path.read_text() for path in sorted(ROOT.glob("docs/*.md"))]
    for text in [page, page.replace("\n", "\r\n"), *pages]:
        chunks = gpt.chunk(text, budget, overlap=overlap, format="markdown")
        headings, solids = blocks_of(text)
        assert (chunks[0].start, chunks[-1].end) == (0, len(text))
        assert all(a.start < b.start <= a.end < b.end for a, b in pairwise(chunks))
        for chunk in chunks:
            assert chunk.num_tokens == gpt.count(chunk.text) <= budget
            last = chunk.start + len(chunk.text.rstrip())
            assert not any(start < last <= end for start, end in headings), chunk
        for start, end in solids:
            first = start
            for above, above_end in reversed(headings):
                first = above if above < first and not text[above_end:first].strip() else first
            if gpt.count(text[first:end]) < budget:
                assert any(c.start <= start and end <= c.end for c in chunks), text[start:end]


def test_each_chunk_has_the_headings_above_it(gpt):
    chunks = gpt.chunk(PAGE, 28, format="markdown")

    def above(words):
        return next(chunk.headings for chunk in chunks if words in chunk.text)

    assert above("title:") == ()
    assert above("Run this") == above("the first") == ("Guide", "Install `it`", "From source")
    assert above("An item") == ("Guide", "Use")
    assert above("Text under") == above("Last words") == ("Guide", "Use")
    assert pickle.loads(pickle.dumps(chunks)) == chunks
    assert gpt.chunk("# A\n\nb", 99, format="markdown")[0].headings == ("A",)
    assert gpt.chunk("# A\n\nb", 99)[0].headings == ()


def test_any_text_is_markdown_and_nothing_is_lost(gpt):
    rng = random.Random(0)
    parts = [*PAGE.splitlines(keepends=True), "#", "> ", "\r", "\n", " ", "中", "👋🏻", "x " * 30]
    for _ in range(400):
        text = "".join(rng.choices(parts, k=rng.randrange(30)))
        budget = rng.randrange(4, 40)
        chunks = gpt.chunk(text, budget, format="markdown")
        assert "".join(chunk.text for chunk in chunks) == text
        assert all(0 < chunk.num_tokens <= budget for chunk in chunks)


def test_lua_and_the_command_agree_with_python(gpt):
    script = """local tok, text = require("omnitok").from_pretrained("gpt-4o"), ...
        local broken = {}
        for _, chunk in ipairs(tok:chunk("a\\255 b\\228\\184 c", 2)) do
          table.insert(broken, { chunk.start, chunk.stop })
        end
        return tok:chunk(text, 30, { format = "markdown", overlap = 4 }), broken,
          tok:truncate(text, 9, { keep = "ends", ellipsis = "…" })"""
    found, broken, kept = run_lua(script, PAGE)
    chunks = gpt.chunk(PAGE, 30, format="markdown", overlap=4)
    expected = [(chunk.text, chunk.num_tokens, chunk.headings) for chunk in chunks]
    assert [(c["text"], c["num_tokens"], tuple(c["headings"])) for c in found] == expected
    assert all(PAGE.encode()[c["start"] - 1 : c["stop"]].decode() == c["text"] for c in found)
    assert broken == [[1, 2], [3, 6], [7, 8]]
    assert kept == gpt.truncate(PAGE, 9, keep="ends", ellipsis="…")

    arguments = "chunk -n 30 --overlap 4 --format markdown --raw"
    lines = map(json.loads, run(*arguments.split(), stdin=PAGE.encode())[1].splitlines())
    assert [(c["text"], c["num_tokens"], tuple(c["headings"])) for c in lines] == expected


def test_few_functions_that_would_fit_are_cut(gpt):
    fitting = cut = 0
    for module in (argparse, ast, difflib, inspect, pickle, random):
        text = inspect.getsource(module)
        starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        ends = [chunk.end for chunk in gpt.chunk(text, 512, format="code")]
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef):
                first = min(it.lineno for it in [node, *node.decorator_list])
                start, end = starts[first - 1], starts[node.end_lineno] - 1
                if gpt.fits(text[start:end], 512):
                    fitting, cut = fitting + 1, cut + any(start < at < end for at in ends)
    assert fitting > 400 and cut < fitting / 100


def test_the_command_chooses_the_format_by_the_ending_and_gives_the_lines(gpt, tmp_path):
    text = "x = 1\n# Why\ndef f():\n    a = 1\n\n    return a + 1\n"

    def chunks(name, *flags):
        (tmp_path / name).write_text(text)
        printed = run("chunk", "-n", str(gpt.count(text) - 1), *flags, str(tmp_path / name))[1]
        rows = map(json.loads, printed.splitlines())
        return [(row["start_line"], row["end_line"], row.get("headings")) for row in rows]

    assert chunks("a.PY") == chunks("a.txt", "--format=code") == [(1, 1, None), (2, 6, None)]
    assert chunks("a.txt") == chunks("a.py", "--format=text") == [(1, 5, None), (6, 6, None)]
    assert chunks("a.py", "--backend=python") == chunks("a.txt")
    assert chunks("a.md") == [(1, 1, []), (2, 6, ["Why"])]


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.XLM_ROBERTA, models.FLAN_T5, models.BERT])
@pytest.mark.parametrize("start", ["\x1b", "\x1b\x1b\x01 ", "a</s>\x1b"])
def test_offsets_pass_over_what_the_normalizer_drops(repo, start):
    tok, text = omnitok.from_pretrained(models.hub(repo)), f"{start}Hello{' big world' * 90}"
    document, offsets = tok.document(text), tok.offsets(text)
    assert list(map(document.token_span, range(document.num_tokens))) == offsets
    assert [text[slice(*span)].strip() for span in offsets[-180:]] == ["big", "world"] * 90


def test_a_documents_positions_are_those_of_a_str_with_surrogates(gpt):
    rng, parts = random.Random(0), ["\ud83e", "\udd80", "\ud83e\udd80", "🦀", " ab", "é", ""]
    text = "\ud83e\udd80 ab"
    document = gpt.document(text)
    for _ in range(1500):
        start, end = sorted(rng.randrange(len(text) + 1) for _ in range(2))
        assert document.count(start, end) == gpt.count(text[start:end])
        new, end = "".join(rng.choices(parts, k=3)), min(end, start + 4)
        document.replace(start, end, new)
        text = text[:start] + new + text[end:]
        lone = "[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]"
        assert document.text == regex.sub(lone, "\ufffd", text)
        assert (document.num_chars, document.num_tokens) == (len(text), gpt.count(text))
    assert list(map(document.token_span, range(document.num_tokens))) == gpt.offsets(text)
