"""`tok.document(text)`: after every edit, each answer is that of a fresh encode."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import omnitok
from devkit import models, texts


def without_safe_cuts(folder):
    """GPT-2 with a normalizer that rewrites across words, so that no cut is safe."""
    spec = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_bytes())
    spec["normalizer"] = {"type": "Replace", "pattern": {"Regex": "e.{0,9}s"}, "content": "!"}
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return folder / "tokenizer.json"


MODELS = {
    "o200k": lambda _: "gpt-4o",
    "cl100k": lambda _: "gpt-4",
    "harmony": lambda _: "gpt-oss-20b",
    "SmolLM2": lambda _: models.hub(models.SMOLLM2),
    "RoBERTa": lambda _: models.hub(models.ROBERTA),
    "BERT": lambda _: models.hub(models.BERT),
    "T5": lambda _: models.hub(models.T5),
    "XLM-R": lambda _: models.hub(models.XLM_ROBERTA),
    "SentencePiece BPE": lambda _: models.mistral("tokenizer.model.v1"),
    "SentencePiece Unigram": lambda _: models.hub(models.T5) / "spiece.model",
    "GGUF": lambda _: models.gguf("llama-spm"),
    "no safe cuts": without_safe_cuts,
}

# Where these normalizers delete a text's first character, `tokenizers` shifts every later offset
# by one. A document's offsets are right again from its next chunk on.
DRIFTING_OFFSETS = ["T5", "XLM-R"]


@pytest.mark.slow
@pytest.mark.parametrize("plain", [True, False], ids=["defaults", "other options"])
@pytest.mark.parametrize("model", MODELS)
def test_seeded_edits(model, plain, tmp_path):
    tok = omnitok.from_pretrained(MODELS[model](tmp_path))
    options = {"parse_special": plain, "add_special_tokens": not plain}
    rng = random.Random(f"{model}{plain}")
    added = rng.choices(sorted(tok.vocab.added) or ["<s>"], k=100)
    words = ["Some plain words. ", " and more", "Café ﬁn", "▁", "\n\n", ""] * 40
    inserts = [*texts.random_texts(300, seed=4, max_parts=12), *added, *words]
    text = "".join(rng.choices(inserts, k=120))
    document = tok.document(text, **options)

    def random_range(max_length):
        start = rng.choice([0, len(text), *[rng.randint(0, len(text))] * 18])
        return start, min(len(text), start + rng.randint(0, max_length))

    for step in range(1000):
        start, end = random_range(rng.choice([1, 1, 8, 8, 300 if len(text) > 1500 else 0]))
        insert = rng.choice(inserts)
        document.replace(start, end, insert)
        text = text[:start] + insert + text[end:]
        assert document.num_tokens == tok.count(text, **options), (step, text)
        assert (document.text, document.num_chars) == (text, len(text))

        start, end = random_range(700)
        assert document.count(start, end) == tok.count(text[start:end], **options), (step, text)
        if step % 50 == 0:
            probe = document
            if model in DRIFTING_OFFSETS:
                probe = tok.document("".join(filter(str.isprintable, text)), **options)
            offsets = tok.offsets(probe.text, **options)
            for index in [0, len(offsets) - 1, *rng.choices(range(len(offsets)), k=20)]:
                assert probe.token_span(index) == offsets[index], (step, index, text)


@pytest.fixture
def tok():
    return omnitok.from_pretrained("gpt-4o")


def test_an_example(tok):
    document = tok.document("Hello!")
    document.replace(5, 5, ", wörld")
    assert (document.text, document.num_tokens, document.num_chars) == ("Hello, wörld!", 6, 13)
    assert (document.count(0, 6), document.token_span(1)) == (2, (5, 6))


def test_one_digit_changes_the_tokens_of_thirty_thousand(tok):
    document = tok.document("a " + "123" * 10_000)
    document.replace(2, 2, "9")
    assert (document.num_tokens, document.token_span(10_002)) == (10_003, (30_002, 30_003))


def test_invalid_text_is_held_until_an_edit_completes_it(tok):
    document = tok.document(b"a\xe4\xb8 b")
    assert (document.text, document.num_chars) == ("a\ufffd b", 4)
    document.replace(2, 2, b"\xad")
    assert (document.text, document.num_tokens) == ("a中 b", tok.count("a中 b"))
    document.replace(0, 1, "\ud800")
    assert (document.text, document.num_tokens) == ("\ufffd中 b", tok.count("\ud800中 b"))


def test_bad_arguments_change_nothing(tok):
    document = tok.document("a中c")
    for start, end in [(-1, 1), (2, 1), (0, 4), (0, 2**70)]:
        with pytest.raises(ValueError, match="0 <= start <= end <= 3"):
            document.replace(start, end, "x")
        with pytest.raises(ValueError, match="0 <= start <= end <= 3"):
            document.count(start, end)
    for index in [-1, 3, 2**70]:
        with pytest.raises(IndexError, match="0 <= index < 3"):
            document.token_span(index)
    for arguments in [(0.0, 1, "x"), (0, 1, None)]:
        with pytest.raises(TypeError):
            document.replace(*arguments)
    assert document.text == "a中c"


@pytest.mark.parametrize("backend", ["native", "python"])
def test_threads_may_share_a_document(backend):
    document = omnitok.from_pretrained("gpt2", backend=backend).document()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: document.replace(0, 0, " word" * 5000), range(40)))
    assert document.num_tokens == 200_000
