"""Gemini's ids against sentencepiece's, on Gemma 3's file."""

import os
import random
import subprocess
import sys

import pytest

import omnitok
from devkit import corpus, texts
from devkit.built_in import gemma

pytestmark = pytest.mark.slow

# The file's own tokens, and what the split pattern has a rule for.
PARTS = [*"   \n\t\r<>/a1,é中▁", "> </", "<td>", "</div>", "<bos>", "<unk>", "<start_of_turn>"]
PARTS += [blank * count for blank in " \n\t▁" for count in (15, 31)]


@pytest.fixture
def tok():
    return omnitok.from_pretrained("gemini-2.5-pro")


def mixtures(count, seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        yield "".join(rng.choices(rng.sample(PARTS, 5), k=rng.randrange(30)))


def assert_ids(tok, inputs):
    for text in inputs:
        assert tok.encode(text).tokens == gemma().encode(text), ascii(text[:200])


def test_hard_and_random_texts(tok):
    hard = (text[:5000].encode("utf-16", "surrogatepass") for _, text in texts.hard_cases())
    assert_ids(tok, [text.decode("utf-16", "replace") for text in hard])
    assert_ids(tok, [*texts.random_texts(3000), *mixtures(5000)])


def test_every_token_as_a_text(tok):
    """A split that parted any token would show here."""
    pieces = [gemma().id_to_piece(id).replace("▁", " ") for id in range(len(gemma()))]
    assert_ids(tok, ["\n".join(pieces[at : at + 100]) for at in range(0, len(pieces), 100)])


@pytest.mark.parametrize("kind", corpus.KINDS)
def test_the_corpora(tok, kind):
    assert_ids(tok, corpus.documents(kind, 0.5))


def test_every_code_point(tok):
    assert_ids(tok, texts.every_code_point("{0} "))


def test_decoding_and_offsets(tok):
    for text in mixtures(500):
        ids, text = tok.encode(text).tokens, text.replace("▁", " ")
        assert tok.decode(ids) == text
        assert [text[start:end] for start, end in tok.offsets(text)] == [
            tok.decode([id]) for id in ids
        ]


def test_a_document_follows_random_edits(tok):
    rng, text = random.Random(1), "".join(mixtures(30, seed=2))
    document = tok.document(text)
    for new in mixtures(300, seed=3):
        start = rng.randrange(len(text) + 1)
        end = min(len(text), start + rng.randrange(100))
        document.replace(start, end, new)
        text = text[:start] + new + text[end:]
        assert document.num_tokens == len(gemma().encode(text))


def test_the_first_process_compiles_it_and_a_later_one_finds_that(tmp_path):
    script = "import omnitok; print(*omnitok.from_pretrained('gemini-2.5-pro').encode('a  b'))"
    environment = {**os.environ, "OMNITOK_CACHE_DIR": str(tmp_path)}
    stamps = []
    for _ in range(2):
        printed = subprocess.check_output(
            [sys.executable, "-c", script], env=environment, text=True
        )
        assert printed.startswith(str(gemma().encode("a  b")))
        [entry] = (tmp_path / "compiled").iterdir()
        stamps.append(entry.stat().st_mtime_ns)
    assert stamps[0] == stamps[1]
