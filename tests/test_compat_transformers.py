"""An accelerated tokenizer gives all that a plain one gives, and stays the same object."""

import copy
import functools
import gc
import pickle
import random
import subprocess
import sys
import weakref

import pytest
import tokenizers
from tokenizers import AddedToken, decoders, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer, ByT5Tokenizer

from devkit import models
from devkit.fixtures import ROOT
from devkit.texts import random_texts, short_hard_texts
from omnitok.compat.transformers import accelerate, accelerator

REPOS = [models.BERT, models.ROBERTA, models.XLM_ROBERTA, models.T5, models.GPT2, models.SMOLLM2]
SAMPLE = "Hello, Wörld!  It costs 1234 newtoken <new>."
ATTRIBUTES = [
    "ids",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "offsets",
    "sequence_ids",
    "tokens",
]
FLAGS = [
    *["add_special_tokens", "return_token_type_ids", "return_attention_mask", "return_length"],
    *["return_overflowing_tokens", "return_special_tokens_mask", "return_offsets_mapping"],
]


def both(repo, **options):
    plain, fast = (AutoTokenizer.from_pretrained(models.hub(repo), **options) for _ in range(2))
    plain.pad_token = fast.pad_token = plain.pad_token or plain.eos_token
    return plain, accelerate(fast)


@functools.cache
def texts():
    prose = (ROOT / "LICENSE").read_text()
    cuts = [prose[start:][: start % 300] for start in range(0, 700, 7)]
    return ["", " ", "a  1", "....... 0000000", *cuts, *short_hard_texts(), *random_texts(200)]


def random_call(rng, special_tokens):
    def text():
        parts = [rng.choice(texts())[:400] for _ in range(rng.choice([1, 1, 2]))]
        return (rng.choice(["", " "]) + rng.choice(special_tokens)).join(parts)

    size = rng.choice([None, 1, 2, 5])
    inputs = [[text() for _ in range(size)] if size else text() for _ in range(rng.randint(1, 2))]
    choices = {
        "truncation": [True, True, False, "only_first", "only_second"],
        "max_length": [0, 3, 8, 16, 33, 64, 200],
        "stride": [0, 0, 1, 3],
        "padding": [True, "max_length"],
        "padding_side": ["left", "right"],
        "pad_to_multiple_of": [None, None, None, 8],
        "return_tensors": [None, None, "np"],
        "split_special_tokens": [False] * 9 + [True],
        "is_split_into_words": [False] * 9 + [True],
        **dict.fromkeys(FLAGS, (True, False)),
    }
    options = {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.6}
    # Two long texts in short rows would make thousands of combinations.
    if len(inputs) == 2 and options.get("max_length", 99) < 33:
        inputs = [[it[:60] for it in side] if size else side[:60] for side in inputs]
    return inputs, options


def outcome(tokenizer, inputs, options):
    """Return all that a call gives, or its error."""
    try:
        batch = tokenizer(*inputs, **options)
    except BaseException as error:  # A stride that is too long makes tokenizers panic.
        return type(error).__name__, str(error)
    found = {key: listed(value) for key, value in batch.items()}
    for index, encoding in enumerate(batch.encodings):
        found |= {(index, name): getattr(encoding, name) for name in [*ATTRIBUTES, "n_sequences"]}
        found[index, "overflowing"] = [row.ids for row in encoding.overflowing]
        found[index, "text"] = [tokenizer.decode(encoding.ids, skip) for skip in (False, True)]
        found[index, "words"] = batch.word_ids(index), batch.char_to_token(index, 1)
    return found


def listed(value):
    return [*map(listed, value)] if getattr(value, "ndim", 0) else value


def compare(plain, fast, call_count):
    rng = random.Random(0)
    for _ in range(call_count):
        plain.truncation_side = fast.truncation_side = rng.choice(["left", "right"])
        call = random_call(rng, plain.all_special_tokens[:8])
        assert outcome(fast, *call) == outcome(plain, *call), call
        ids = [rng.randrange(rng.choice([300, len(plain) + 99])) for _ in range(rng.randrange(6))]
        assert fast.decode(ids) == plain.decode(ids)


def runs_in_omnitok(tokenizer):
    encoding = tokenizer.backend_tokenizer.encode(SAMPLE)
    read = [getattr(encoding, name) for name in ("ids", "attention_mask", "offsets")]
    return all(read) and type(encoding) is not tokenizers.Encoding and encoding._original is None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize("repo", REPOS)
def test_random_calls_give_the_same_answers(repo):
    plain, fast = both(repo)
    assert runs_in_omnitok(fast)
    compare(plain, fast, 200)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
def test_a_prefix_space_and_a_normalizer_give_the_same_answers():
    plain, fast = both(models.ROBERTA, add_prefix_space=True)
    plain.backend_tokenizer.normalizer = fast.backend_tokenizer.normalizer = normalizers.NFC()
    accelerator.attach(fast.backend_tokenizer).find_engine("a" * 10**6)
    compare(plain, fast, 200)


def test_the_overflowing_rows_of_a_long_text_are_copied_once():
    plain, fast = both(models.BERT)
    options = dict(truncation=True, max_length=8, return_overflowing_tokens=True)
    expected, found = (tokenizer("A word. " * 100, **options) for tokenizer in (plain, fast))
    assert found.word_ids(1) == expected.word_ids(1)
    found.encodings[0]._batch.originals = None
    assert [*map(found.word_ids, range(1, 50))] == [*map(expected.word_ids, range(1, 50))]


CHANGES = {
    "add_tokens": lambda it: it.add_tokens(["newtoken"]),
    "add a tag": lambda it: it.add_tokens(["<new>"]),
    "special": lambda it: it.add_special_tokens([AddedToken("costs", lstrip=True)]),
    "normalizer": lambda it: setattr(it, "normalizer", normalizers.NFKD()),
    "normalizer in place": lambda it: setattr(it.normalizer, "lowercase", False),
    "pre_tokenizer": lambda it: setattr(it, "pre_tokenizer", pre_tokenizers.WhitespaceSplit()),
    "post_processor": lambda it: setattr(it, "post_processor", processors.ByteLevel()),
    "decoder": lambda it: setattr(it, "decoder", decoders.WordPiece(cleanup=False)),
    "model": lambda it: setattr(it, "model", tokenizers.models.WordPiece({"[UNK]": 0, ",": 1})),
    "model in place": lambda it: setattr(it.model, "max_input_chars_per_word", 4),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_a_later_change_takes_effect(change, monkeypatch):
    monkeypatch.setattr(accelerator, "_CHARS_BEFORE_COMPILING", 100)
    plain, fast = both(models.BERT)
    before, unread = outcome(plain, [SAMPLE], {}), fast(SAMPLE)
    for tokenizer in (plain, fast):
        CHANGES[change](tokenizer.backend_tokenizer)
    assert outcome(plain, [SAMPLE], {}) != before
    for _ in range(4):  # The original runs at first, and then omnitok again.
        assert outcome(fast, [SAMPLE], {}) == outcome(plain, [SAMPLE], {})
    if change in ("add a tag", "normalizer in place", "decoder"):
        assert runs_in_omnitok(fast)
    if change != "model in place":
        assert unread.word_ids() == before[0, "words"][0]


def test_it_stays_the_same_object(tmp_path):
    plain = AutoTokenizer.from_pretrained(models.hub(models.BERT))
    plain.save_pretrained(tmp_path / "plain")
    pickled, kind = pickle.dumps(plain), type(plain)
    fast = accelerate(accelerate(plain))
    assert fast is plain and type(fast) is kind and pickle.dumps(fast) == pickled
    fast.save_pretrained(tmp_path / "fast")
    for file in (tmp_path / "plain").iterdir():
        assert file.read_bytes() == (tmp_path / "fast" / file.name).read_bytes()
    assert decoders.DecodeStream().step(fast.backend_tokenizer, 7592) == "hello"

    twin = copy.deepcopy(fast)
    assert runs_in_omnitok(twin)
    twin.add_tokens(["newtoken"])
    assert (twin.tokenize("newtoken"), fast.tokenize("newtoken")[0]) == (["newtoken"], "newt")
    batch = fast([SAMPLE])
    assert isinstance(batch[0], tokenizers.Encoding)
    assert pickle.loads(pickle.dumps(batch)).word_ids() == batch.word_ids()


def test_a_bare_tokenizer():
    path = str(models.hub(models.BERT) / "tokenizer.json")
    plain, fast = (tokenizers.Tokenizer.from_file(path) for _ in range(2))
    assert accelerate(fast) is fast

    def use(tokenizer):
        tokenizer.enable_truncation(8)
        tokenizer.enable_padding(pad_id=5, pad_type_id=2, pad_token="<p>", length=7)
        rows = tokenizer.encode_batch([SAMPLE, "a"]) + tokenizer.encode_batch([("a", "b"), "c"])
        rows[1].pad(9)
        rows.append(tokenizer.post_process(tokenizer.encode("a", add_special_tokens=False)))
        rows.append(tokenizers.Encoding.merge([copy.copy(rows[0])] * 2))
        for wrong in ("\ud800", b"a", None):
            with pytest.raises(TypeError):
                tokenizer.encode_batch([wrong])
        found = [[len(row), *(getattr(row, name) for name in ATTRIBUTES)] for row in rows]
        return found, tokenizer.decode_batch([row.ids for row in rows]), repr(rows[0])

    assert use(fast) == use(plain)
    reference = weakref.ref(fast)
    del fast
    gc.collect()
    assert reference() is None


def test_what_omnitok_cannot_run_is_left_as_it_is():
    class Doubling:
        def normalize(self, text):
            text.append(text.normalized)

    plain, fast = both(models.BERT)
    fast.backend_tokenizer.normalizer = normalizers.Normalizer.custom(Doubling())
    assert accelerate(fast).encode("a ") == plain.encode("a a")
    assert accelerate(ByT5Tokenizer()).encode("a") == [100, 1]
    with pytest.raises(TypeError, match="not str"):
        accelerate("gpt2")


@pytest.mark.slow
def test_install_reaches_tokenizers_that_are_loaded_or_unpickled_later():
    script = """
import pickle, sys, omnitok.compat.transformers, transformers
load = lambda: transformers.AutoTokenizer.from_pretrained(sys.argv[1])
earlier = load()
omnitok.compat.transformers.install()
for tokenizer in earlier, load(), pickle.loads(pickle.dumps(earlier)):
    print(type(tokenizer("a")[0]).__module__.partition(".")[0])
"""
    output = subprocess.check_output([sys.executable, "-c", script, models.hub(models.BERT)])
    assert output.split() == [b"tokenizers", b"omnitok", b"omnitok"]
