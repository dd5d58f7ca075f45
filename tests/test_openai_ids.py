"""Our ids against tiktoken's, which owns these encodings."""

import os
import subprocess
import sys

import pytest
import regex
import tiktoken

import omnitok
from devkit import corpus, texts
from devkit.fixtures import ROOT

VOCABULARIES = ["o200k_base", "cl100k_base", "p50k_base", "r50k_base"]
ENCODINGS = [*VOCABULARIES, "o200k_harmony", "p50k_edit"]


def reference_ids(encoding, text):
    reference = tiktoken.get_encoding(encoding)
    if len(text) > 100_000 and text[10:100_000].isspace():
        # tiktoken's regex engine overflows on so much whitespace, so split for it.
        pieces = regex.findall(reference._pat_str.replace("$", r"\Z"), text)
        return [token for piece in pieces for token in reference._encode_single_piece(piece)]
    return reference.encode(text, allowed_special="all" if "<|" in text else set())


def assert_same_ids(encoding, samples):
    tok = omnitok.from_pretrained(encoding)
    for text in samples:
        expected = reference_ids(encoding, text)
        same = tuple(tok.encode(text, parse_special=True)) == (expected, len(expected), len(text))
        assert same, ascii(text[:200])
        assert tok.count(text, parse_special=True) == len(expected), ascii(text[:200])


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_hard_cases(encoding):
    assert_same_ids(encoding, [text for _, text in texts.hard_cases()])


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_random_unicode(encoding):
    assert_same_ids(encoding, texts.random_texts(5000))


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_code_point(encoding):
    # Between them, these neighbours tell every class of character from every other.
    assert_same_ids(encoding, texts.every_code_point("a{0}B's {0}{0}1{0}!{0}\n"))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["code", "prose", "multi"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_benchmark_corpus(encoding, kind):
    assert_same_ids(encoding, corpus.documents(kind, 8))


@pytest.mark.slow
@pytest.mark.parametrize("encoding", VOCABULARIES)
def test_every_token_decodes_and_its_text_encodes_alike(encoding):
    tok, reference = omnitok.from_pretrained(encoding), tiktoken.get_encoding(encoding)
    tokens = sorted(reference._mergeable_ranks.items(), key=lambda item: item[1])
    assert [tok.decode_bytes([rank]) for _, rank in tokens] == [token for token, _ in tokens]
    assert_same_ids(encoding, [token.decode(errors="replace") for token, _ in tokens])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_special_tokens(encoding):
    tok, reference = omnitok.from_pretrained(encoding), tiktoken.get_encoding(encoding)
    text = " a ".join(sorted(reference.special_tokens_set))
    parsed, ordinary = (
        reference.encode(text, allowed_special="all"),
        reference.encode_ordinary(text),
    )
    assert tok.encode(text, parse_special=True).tokens == parsed
    assert tok.encode(text, parse_special=False).tokens == ordinary
    assert tok.encode(text).tokens == (parsed if encoding == "o200k_harmony" else ordinary)
    assert tok.encode(text, add_special_tokens=True) == tok.encode(text)


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["off", "avx2"])
def test_fewer_instructions_give_the_same_ids(limit):
    script = (
        "from devkit import texts\nfrom tests import test_openai_ids as t\n"
        "for name in t.VOCABULARIES: t.assert_same_ids(name, texts.random_texts(2000, seed=1))"
    )
    environment = {**os.environ, "OMNITOK_SIMD": limit}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
