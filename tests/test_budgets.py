"""`fits`, `truncate`, `chunk` and `context_window`, on every kind of model and backend."""

import pickle
import random
import sys
from itertools import pairwise

import pytest
import regex

import omnitok
from devkit import models, texts
from devkit.neovim import run_lua
from tests import kinds

tok = kinds.tok

PROSE = "It rained. The international team didn't mind, and went on!\nNobody left.\n\n"
RUNS = [
    "a" * 700,
    " " * 700 + "x",
    "中文没有空格" * 60,
    "👩‍👩‍👧😀" * 40,
    "\n" * 300,
    "1234567890" * 40,
]
KEEPS = ["start", "end", "ends"]
#: What one more character can cost: a token for each byte, and one for a word that it starts.
CHAR_TOKENS = 5


@pytest.fixture
def gpt():
    return omnitok.from_pretrained("gpt-4o")


@pytest.fixture(params=["native", "python"])
def either(request):
    return omnitok.from_pretrained("gpt-4", backend=request.param)


def cases(tok):
    """Texts, each with a budget and options."""
    rng = random.Random(0)
    count = {"native": 150, "remote": 4}.get(tok.backend, 30)
    runs = RUNS[2:4] if tok.backend == "remote" else RUNS
    for text in [PROSE * 9, *runs, *texts.random_texts(count, max_parts=300)]:
        options = {"parse_special": rng.random() < 0.5, "add_special_tokens": rng.random() < 0.5}
        yield text, rng.choice([12, 20, 50, 130]), options


@pytest.mark.slow
def test_fits_agrees_with_count(tok):
    for text, _, options in cases(tok):
        count = tok.count(text, **options)
        assert tok.fits(text, count, **options)
        assert count == 0 or not tok.fits(text, count - 1, **options)


@pytest.mark.slow
@pytest.mark.parametrize("keep", KEEPS)
def test_truncated_text_fits_and_wastes_little(tok, keep):
    for text, budget, options in cases(tok):
        kept = tok.truncate(text, budget, keep=keep, **options)
        count = tok.count(kept, **options)
        if tok.count(text, **options) <= budget:
            assert kept == text
            continue
        seams = {"start": [len(kept)], "end": [0], "ends": range(len(kept) + 1)}[keep]
        seams = [at for at in seams if text.startswith(kept[:at]) and text.endswith(kept[at:])]
        assert seams and len(kept) < len(text) and count <= budget
        # One grapheme can have many tokens, or turn WordPiece's unknown word into many.
        longer = (
            kept + regex.match(r"\X", text[at:])[0]
            if keep == "start"
            else kept[:at]
            + regex.findall(r"\X", text[: len(text) - len(kept) + at])[-1]
            + kept[at:]
            for at in seams
        )
        assert count > budget - CHAR_TOKENS or any(tok.count(t, **options) > budget for t in longer)


@pytest.mark.slow
@pytest.mark.parametrize("overlap", [0, 5])
def test_chunks_fit_and_lose_nothing(tok, overlap):
    for text, budget, options in cases(tok):
        chunks = tok.chunk(text, budget, overlap=overlap, **options)
        for chunk in chunks:
            assert chunk.text == text[chunk.start : chunk.end] != ""
            assert chunk.num_tokens == tok.count(chunk.text, **options) <= budget
        assert not text or (chunks[0].start, chunks[-1].end) == (0, len(text))
        for last, chunk in pairwise(chunks):
            assert last.start < chunk.start <= last.end < chunk.end
            shared = text[chunk.start : last.end]
            assert tok.count(shared, parse_special=options["parse_special"]) <= overlap
            assert overlap or not shared


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt-4", models.BERT])
def test_the_core_and_its_twin_agree(name):
    """They cut inside a word differently, so every word here is one token."""
    name, backend = (models.hub(name), "tokenizers") if "/" in name else (name, "tiktoken")
    core, plain = (omnitok.from_pretrained(name, backend=each) for each in ("native", backend))
    rng, words = (
        random.Random(0),
        [" it", " was", " the", " team", " left. It", " on,", " no\n\nyes"],
    )
    for _, budget, options in cases(core):
        text = "".join(rng.choices(words, k=rng.randrange(200)))
        kept = core.truncate(text, budget, **options)
        assert kept.strip() == plain.truncate(text, budget, **options).strip()
        assert core.chunk(text, budget, **options) == plain.chunk(text, budget, **options)


@pytest.mark.parametrize(
    "parts",
    [
        ["a b\n\n", "c\nd e f g h\n"],
        ["a b\r\n \r\n", "c\r\nd e f g h"],
        ["a b\n", "C. D e f g h"],
        ["a b\nc.", " D e\nf g h"],
        ["ہے۔", " کل ہوا تیز ہو گی"],
        ['a "b."', " C d e f g h"],
        ["a b c d e f", " antidisestablishment"],
        ["你好。", "我们是中国人"],
    ],
)
def test_chunks_end_at_paragraphs_then_lines_sentences_and_words(either, parts):
    text = "".join(parts)
    assert [chunk.text for chunk in either.chunk(text, either.count(text) - 1)] == parts


def test_overlap_is_whole_words(either):
    chunks = either.chunk("a b c antidisestablishment d e f g h i j k", 9, overlap=4)
    assert all(chunk.text.startswith(" ") for chunk in chunks[1:])
    assert all(chunk.start < last.end for last, chunk in pairwise(chunks))


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["naïve café ", "中文", "😀", "a", "\ud83d\ude00"])
def test_a_long_text_gives_what_its_ends_give(either, unit):
    text = f"First {unit * 300_000} last"
    short = f"First {unit * 2000} last"
    size = sys.getsizeof(text)
    assert not either.fits(text, 20)
    for keep in KEEPS:
        kept = either.truncate(text, 20, keep=keep)
        assert kept == either.truncate(short, 20, keep=keep)
        assert "\ud83d" in unit or kept == either.truncate(text.encode(), 20, keep=keep)
    assert sys.getsizeof(text) == size, "Python now holds a UTF-8 copy of it all"


def test_a_long_text_with_few_tokens_fits():
    bert = omnitok.from_pretrained(models.hub(models.BERT))
    for text in ("é" * 300_000, f"a{' ' * 50_000}b"):
        assert bert.fits(text, 2) and bert.truncate(text, 2) == text
        assert [chunk.text for chunk in bert.chunk(text, 2)] == [text]


def test_the_twin_reads_no_more_than_the_budget_reaches(gpt):
    lengths = []

    class Measuring:
        from_pretrained = classmethod(lambda cls, name: cls())
        decode_bytes = gpt.decode_bytes

        def encode(self, text, **options):
            lengths.append(len(text))
            return gpt.encode(text, **options).tokens

    omnitok.register("measuring", Measuring)
    omnitok.from_pretrained("any", mode="measuring").truncate(PROSE * 100_000, 100, keep="ends")
    assert len(lengths) < 25 and sum(lengths) < 20_000


def test_invalid_text_is_read_as_it_is_counted(either):
    assert either.truncate(b"a\xff b c", 2) == either.truncate("a\ud800 b c", 2) == "a\ufffd"
    assert (
        "".join(chunk.text for chunk in either.chunk(b"a\xff b\xe4\xb8 c", 2))
        == "a\ufffd b\ufffd c"
    )
    text = "a\ud800 \ud83d\ude00 b c d e"
    assert "".join(chunk.text for chunk in either.chunk(text, 3)) == text


def test_the_smallest_and_the_largest(either):
    assert either.truncate("a b", 0) == either.truncate("🦀", 1) == either.truncate("", 5) == ""
    assert either.fits("", 0) and either.fits("a b", 10**30) and either.chunk("", 5) == []
    [chunk] = either.chunk("a b", 10**30)
    assert pickle.loads(pickle.dumps(chunk)) == omnitok.Chunk("a b", 0, 3, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tok: tok.fits("a", -1), ValueError, "max_tokens must be 0 or more"),
        (lambda tok: tok.truncate("a", -1), ValueError, "max_tokens must be 0 or more"),
        (lambda tok: tok.truncate("a", 1.5), TypeError, "max_tokens must be an int"),
        (lambda tok: tok.truncate(None, 1), TypeError, "str or bytes"),
        (lambda tok: tok.truncate("a", 1, keep="middle"), ValueError, "start, end or ends"),
        (lambda tok: tok.chunk("a", 0), ValueError, "above overlap"),
        (lambda tok: tok.chunk("a", 4, overlap=4), ValueError, "above overlap"),
        (lambda tok: tok.chunk("a", 4, overlap=-1), ValueError, "overlap must be 0 or more"),
        (lambda tok: tok.chunk("ab🦀", 1), ValueError, "character at 2 alone"),
    ],
)
def test_mistakes(either, call, error, message):
    with pytest.raises(error, match=message):
        call(either)


@pytest.mark.parametrize("backend", ["native", "tokenizers"])
def test_a_budget_must_hold_the_markers(backend):
    bert = omnitok.from_pretrained(models.hub(models.BERT), backend=backend)
    assert bert.truncate("a b c", 3, add_special_tokens=True) == "a"
    assert not bert.fits("", 1, add_special_tokens=True)
    with pytest.raises(ValueError, match="special tokens alone take 2"):
        bert.truncate("a b c", 1, add_special_tokens=True)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "tiktoken"])
def test_context_windows_of_the_catalog(backend):
    windows = {
        "Azure/GPT-4o-2024-08-06": 128_000,
        "ft:gpt-4o-mini-2024-07-18:org::id": 128_000,
        "gpt-4-0613": 8192,
        "gpt-4-32k": 32_768,
        "gpt-3.5-turbo-0613": 4096,
        "gpt-3.5-turbo-0125": 16_385,
        "claude-opus-4-5@20251101": 200_000,
        "gemini-2.0-flash-001": 1_048_576,
        "claude-opus-4-99": None,
        "gpt-4o-unheard-of": None,
        "o200k_base": None,
    }
    for name, window in windows.items():
        if backend != "native" and name.startswith(("claude", "gemini")):
            continue  # Only the native backend has their vocabularies.
        assert (
            omnitok.from_pretrained(name, backend=backend, estimate=True).context_window == window
        )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "tokenizers"])
def test_context_windows_of_files(backend):
    for repo, window in {models.ROBERTA: 512, models.MINILM: 256, models.SMOLLM2: 8192}.items():
        assert omnitok.from_pretrained(models.hub(repo), backend=backend).context_window == window


@pytest.mark.slow
def test_lua_agrees_with_python(gpt):
    text = f"<|endoftext|>{PROSE}中文😀" * 3
    script = """local tok, text = require("omnitok").from_pretrained("gpt-4o"), ...
        return tok:fits(text, 9), tok:fits(text, 999), tok:truncate(text, 9),
          tok:truncate(text, 9, { keep = "ends", parse_special = false }), tok.context_window,
          select(2, pcall(tok.truncate, tok, text, -1)),
          select(2, pcall(tok.truncate, tok, text, 1, { keep = "middle" }))"""
    *results, negative, middle = run_lua(script, text)
    ends = gpt.truncate(text, 9, keep="ends", parse_special=False)
    assert results == [False, True, gpt.truncate(text, 9), ends, 128_000]
    assert "max_tokens must be a whole number" in negative and "start, end or ends" in middle
