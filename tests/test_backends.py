"""One conformance suite: whatever a backend answers, the native one answers too."""

import contextlib
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import tokenizers

import omnitok
from devkit import models, stand_ins, texts
from devkit.fixtures import ROOT, cache_dir

OPTIONS = [
    {"parse_special": parse, "add_special_tokens": add}
    for parse in (True, False)
    for add in (False, True)
]
BYTE_LEVEL = [models.GPT2, models.ROBERTA, models.SMOLLM2]
CASES = [
    *[(backend, name) for backend in ("python", "tiktoken") for name in ("gpt-oss-20b", "gpt-4")],
    *[("python", "p50k_edit"), ("tiktoken", "p50k_edit")],
    *[("python", repo) for repo in BYTE_LEVEL],
    *[("tokenizers", repo) for repo in (*BYTE_LEVEL, models.MINILM, models.T5)],
    ("remote", models.ROBERTA),
    ("two-methods", "gpt-4o"),
]
IS_TOKENIZERS_1 = tokenizers.__version__.startswith("1.")


class TwoMethods:
    """The least that a registered class can be."""

    @classmethod
    def from_pretrained(cls, name):
        self = cls()
        self.inner = omnitok.from_pretrained(name)
        return self

    def encode(self, text, **options):
        return self.inner.encode(text, **options).tokens

    def decode_bytes(self, ids, **options):
        return self.inner.decode_bytes(ids, **options)


omnitok.register("two-methods", TwoMethods)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(case))
def pair(request):
    """A backend's tokenizer, and the native one of the same model."""
    backend, name = request.param
    name = models.hub(name) if "/" in name else name
    with contextlib.ExitStack() as stack:
        options = {"mode" if backend == "two-methods" else "backend": backend}
        if backend == "remote":
            options["base_url"] = stack.enter_context(stand_ins.serving(stand_ins.tabbyapi)).url
        tok = omnitok.from_pretrained(name, **options)
        assert tok.backend == backend
        yield tok, omnitok.from_pretrained(name, backend="native")


def samples(native, count):
    specials = list(native.vocab.special)[:20]
    around = [f"a{token}b  {token}\n {token}{token} " for token in specials]
    return ["", *around, *texts.short_hard_texts(), *texts.random_texts(count)]


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_same_three_values(pair, options):
    tok, native = pair
    for text in samples(native, 50 if tok.backend == "remote" else 300):
        assert tok.encode(text, **options) == native.encode(text, **options), ascii(text)


@pytest.mark.slow
def test_long_runs(pair):
    tok, native = pair
    for kind, text in texts.hard_cases():
        if kind.startswith("run_"):
            text = text[:2500] + text[-2500:]
            same = tok.encode(text) == native.encode(text)
            assert same, ascii(text[:20])


def test_broken_text(pair):
    tok, native = pair
    for text in (b"a\xff\xe4\xb8 b", "a\ud83d\ude00 \udc00\ud800", random.Random(0).randbytes(999)):
        assert tok.encode(text) == native.encode(text)


def test_counts_arrays_and_batches(pair):
    tok, native = pair
    batch, options = list(texts.random_texts(20)), OPTIONS[-1]
    assert tok.encode_batch(iter(batch), **options) == native.encode_batch(batch, **options)
    assert tok.count_batch(batch, **options) == native.count_batch(batch, **options)
    array = np.asarray(tok.encode_array(batch[0], **options))
    assert (array.dtype, array.tolist()) == (np.uint32, native.encode(batch[0], **options).tokens)


@pytest.mark.slow
@pytest.mark.parametrize("skip", [False, True])
def test_decoding(pair, skip):
    tok, native = pair
    for text in samples(native, 50):
        ids = native.encode_array(text, add_special_tokens=True)
        for part in (ids, ids[:-2]):
            expected = native.decode(part, skip_special_tokens=skip)
            assert tok.decode(part, skip_special_tokens=skip) == expected, ascii(text)


def test_offsets(pair):
    tok, native = pair
    if tok.backend == "remote" or (tok.backend == "tokenizers" and IS_TOKENIZERS_1):
        with pytest.raises(omnitok.UnsupportedError, match="no offsets"):
            tok.offsets("a")
        return
    for text in ("", "Hello,  wörld \U00013000\n<|endoftext|>", "a\ud83d\ude00b \udc00", b"a\xffb"):
        for options in OPTIONS:
            assert tok.offsets(text, **options) == native.offsets(text, **options), ascii(text)
    assert tok.document("one two").token_span(1) == native.document("one two").token_span(1)


@pytest.mark.slow
def test_vocab(pair):
    tok, native = pair
    if tok.backend in ("remote", "two-methods"):
        with pytest.raises(omnitok.UnsupportedError, match="no vocabulary"):
            len(tok.vocab)
        return
    mine, reference = tok.vocab, native.vocab
    assert len(mine) == len(reference)
    for field in ("added", "special", "bos_id", "eos_id", "pad_id", "unk_id"):
        assert getattr(mine, field) == getattr(reference, field), field
    for id in [
        *range(0, 300, 7),
        *range(0, len(reference), 997),
        *range(len(reference) - 30, len(reference)),
    ]:
        spelling, data = reference.token(id), reference.token_bytes(id)
        assert (mine.token(id), mine.token_bytes(id)) == (spelling, data)
        assert (mine.id(spelling), mine.id(data)) == (reference.id(spelling), reference.id(data))
    assert mine.id("no such token") is None


def test_a_document_follows_edits(pair):
    rng = random.Random(0)
    options = {"parse_special": True, "add_special_tokens": True}
    mine, reference = (tok.document("some words", **options) for tok in pair)
    for text in texts.random_texts(20, max_parts=10):
        start, end = sorted(rng.randint(0, reference.num_chars) for _ in range(2))
        assert mine.count(start, end) == reference.count(start, end)
        mine.replace(start, end, text)
        reference.replace(start, end, text)
        for field in ("text", "num_chars", "num_tokens"):
            assert getattr(mine, field) == getattr(reference, field)


@pytest.mark.parametrize(
    "call",
    [
        lambda tok: tok.encode(None),
        lambda tok: tok.count_batch(["a", 1]),
        lambda tok: tok.decode("abc"),
        lambda tok: tok.decode([1.5]),
        lambda tok: tok.decode([-1]),
        lambda tok: tok.decode_bytes([10**30]),
        lambda tok: tok.document("abc").replace(2, 9, ""),
        lambda tok: tok.document("abc").count(2, 1),
    ],
)
def test_a_mistake_is_the_same_kind_of_error(pair, call):
    tok, native = pair
    with pytest.raises((TypeError, ValueError, IndexError)) as expected:
        call(native)
    with pytest.raises(expected.type):
        call(tok)


@pytest.mark.slow
def test_an_unknown_id_is_named(pair):
    tok, _ = pair
    if tok.backend != "remote":  # There the server decides.
        with pytest.raises(ValueError, match="has no token with id 999999"):
            tok.decode([11, 999_999])
    assert pickle.loads(pickle.dumps(tok)).count("one two") == 2


@pytest.mark.slow
def test_all_of_this_on_the_next_major_version_of_the_hugging_face_library():
    folder = cache_dir() / "tokenizers-1"
    if not (folder / "tokenizers").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*pip, "tokenizers==1.*"], check=True)
    script = (
        "import pytest, tokenizers; assert tokenizers.__version__.startswith('1.');"
        f"raise SystemExit(pytest.main(['-q', '--tb=short', {__file__!r}, '-k', 'tokenizers']))"
    )
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
