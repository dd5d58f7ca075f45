"""`model_inputs` gives the arrays of transformers."""

import functools
import json
import random
import re
import shutil

import numpy as np
import pyarrow as pa
import pytest
from transformers import AutoTokenizer

import omnitok
from devkit import models
from devkit.fixtures import ROOT
from devkit.texts import random_texts

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased"
REPOS = [models.BERT, models.ROBERTA, models.XLM_ROBERTA, CROSS_ENCODER, models.T5, models.MPNET]


@functools.cache
def samples():
    rng, prose = random.Random(0), (ROOT / "LICENSE").read_text()
    cuts = [prose[rng.randrange(400) :][: rng.choice([8, 40, 150, 300])] for _ in range(40)]
    written = ["", " ", "  two  spaces ", "naïve café 中文 😀", "a [SEP] b </s> c <mask> d", prose]
    texts = [*written, *cuts, *random_texts(40, max_parts=40)]
    # The offsets of transformers are wrong after a control character that starts a text.
    texts = [re.sub(r"(^|>)[\0-\10\13\16-\37\177]+", r"\1", text) for text in texts]
    return texts, rng.sample(texts, len(texts))


@functools.cache
def load(folder):
    return omnitok.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def check(folder, texts, pairs=None, *, truncation=True, **options):
    tok, reference = load(folder)
    options.setdefault("max_tokens", tok.context_window)
    expected = reference(
        texts,
        pairs,
        truncation=options.get("truncate", truncation),
        max_length=options["max_tokens"],
        padding_side=options.get("pad_side"),
        add_special_tokens=options.get("add_special_tokens", True),
        padding="max_length" if options.get("pad") == "max" else "longest",
        stride=options.get("stride", 0),
        return_overflowing_tokens="stride" in options,
        return_offsets_mapping=options.get("offsets", False),
        return_tensors="np",
    )
    found = tok.model_inputs(texts, pairs, **options)
    assert found.keys() == expected.keys()
    for key, array in found.items():
        assert array.dtype == np.int64 and array.flags.writeable
        np.testing.assert_array_equal(array, expected[key], f"{key} with {options}")


def edited(repo, folder, file, **changes):
    shutil.copytree(models.hub(repo), folder, dirs_exist_ok=True)
    (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("repo", REPOS)
def test_the_arrays_are_those_of_transformers(repo):
    texts, pairs = samples()
    for second in (None, pairs):
        check(models.hub(repo), texts, second)
        check(models.hub(repo), texts, second, max_tokens=16)
        check(models.hub(repo), texts, second, max_tokens=33, offsets=True)
        check(models.hub(repo), texts[:3], second and second[:3], max_tokens=200, pad="max")
        check(models.hub(repo), texts, second, max_tokens=48, stride=0)
        check(models.hub(repo), texts, second, max_tokens=41, stride=7, offsets=True)


@pytest.mark.slow
def test_the_sides_are_those_of_the_configuration(tmp_path):
    sides = {"padding_side": "left", "truncation_side": "left"}
    folder = edited(models.BERT, tmp_path, "tokenizer_config.json", **sides)
    texts, pairs = samples()
    for second in (None, pairs):
        check(folder, texts, second, max_tokens=24)
        check(folder, texts, second, max_tokens=41, stride=3, offsets=True)


@pytest.mark.slow
def test_the_strategy_is_that_of_the_tokenizer_json(tmp_path):
    rule = {"strategy": "OnlySecond", "max_length": 9, "stride": 0, "direction": "Right"}
    folder = edited(models.BERT, tmp_path, "tokenizer.json", truncation=rule)
    passages = samples()[0]
    questions = ["Who may copy this, and who may sell it?"] * len(passages)
    check(folder, questions, passages, truncation="only_second", max_tokens=20, stride=2)
    with pytest.raises(ValueError, match="never truncates the first text"):
        load(folder)[0].model_inputs(questions, passages, max_tokens=12)


def test_options_take_the_place_of_the_files():
    passages = samples()[0]
    questions = ["Who may copy this, and who may sell it?"] * len(passages)
    bert = models.hub(models.BERT)
    check(bert, questions, passages, truncate="only_second", max_tokens=20, stride=2, offsets=True)
    check(bert, passages, questions, truncate="only_first", max_tokens=20, pad_side="left")
    check(bert, passages, questions, max_tokens=9, add_special_tokens=False)


def test_rows_without_padding_are_lists():
    tok = load(models.hub(models.BERT))[0]
    options = {"max_tokens": 4, "stride": 0, "truncate_side": "left", "offsets": True}
    assert tok.model_inputs(["a b c", ""], pad="none", **options) == {
        "input_ids": [[101, 1038, 1039, 102], [101, 1037, 102], [101, 102]],
        "token_type_ids": [[0, 0, 0, 0], [0, 0, 0], [0, 0]],
        "attention_mask": [[1, 1, 1, 1], [1, 1, 1], [1, 1]],
        "offset_mapping": [
            [(0, 0), (2, 3), (4, 5), (0, 0)],
            [(0, 0), (0, 1), (0, 0)],
            [(0, 0), (0, 0)],
        ],
        "overflow_to_sample_mapping": [0, 0, 1],
    }


def test_a_text_over_the_window_is_cut_only_on_request():
    tok = load(models.hub(models.BERT))[0]
    assert tok.model_inputs(["word " * 510])["input_ids"].shape == (1, 512)
    for long in ([["a", "word " * 511]], [["a", "word " * 255], ["a", "word " * 255]]):
        with pytest.raises(omnitok.LimitError, match=r"row 1 .* 512 tokens.*max_tokens.*stride"):
            tok.model_inputs(*long)
        assert tok.model_inputs(*long, max_tokens=512)["input_ids"].shape == (2, 512)
        assert tok.model_inputs(*long, stride=0)["input_ids"].shape == (3, 512)


def test_a_tokenizer_json_alone_is_enough_even_after_it_is_gone(tmp_path):
    shutil.copy(models.hub(models.BERT) / "tokenizer.json", tmp_path)
    tok = omnitok.from_pretrained(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    found = tok.model_inputs(pa.array(["a b", "a"]), pa.chunked_array([["c"], ["c"]]))
    assert {key: array.tolist() for key, array in found.items()} == {
        "input_ids": [[101, 1037, 1038, 102, 1039, 102], [101, 1037, 102, 1039, 102, 0]],
        "token_type_ids": [[0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]],
        "attention_mask": [[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0]],
    }
    with pytest.raises(ValueError, match="pad='max' needs max_tokens"):
        tok.model_inputs(["a"], pad="max")


@pytest.mark.slow
def test_a_model_without_type_embeddings_gets_no_type_ids():
    found = omnitok.from_pretrained(models.hub(DISTILBERT)).model_inputs(["a"], ["b"])
    assert list(found) == ["input_ids", "attention_mask"]


def test_a_model_without_a_padding_token_pads_with_eos():
    found = omnitok.from_pretrained("gpt2").model_inputs(["Hello", "Hello, world"])
    assert found["input_ids"].tolist() == [[15496, 50256, 50256], [15496, 11, 995]]
    assert list(found) == ["input_ids", "attention_mask"]


def test_no_rows_and_no_tokens():
    tok = omnitok.from_pretrained("gpt2")
    assert tok.model_inputs([])["input_ids"].shape == (0, 0)
    assert tok.model_inputs(["", ""], offsets=True)["offset_mapping"].shape == (2, 0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pairs": ["a", "b"]}, "texts has 1 rows and pairs has 2"),
        ({"pairs": [None]}, r"pairs\[0\] is null"),
        ({"max_tokens": 1}, "less than the 2 special tokens"),
        ({"max_tokens": 5, "stride": 3}, r"stride \(3\) must be less than the 3 tokens"),
        ({"stride": -1}, "stride must be 0 or more"),
        ({"truncate": "only_second"}, "needs pairs"),
        ({"pad_side": "top"}, "'left' or 'right'"),
        ({"pad": "max_length"}, "pad must be 'longest' or 'max'"),
    ],
)
def test_wrong_arguments(arguments, message):
    tok = omnitok.from_pretrained(models.hub(models.BERT))
    with pytest.raises(ValueError, match=message):
        tok.model_inputs(["a b c d e f"], **arguments)
