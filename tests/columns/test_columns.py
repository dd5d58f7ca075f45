"""Columns give the ids of `encode`, whatever their type and layout."""

import gc

import numpy as np
import pyarrow as pa
import pytest

import omnitok
from devkit import models
from devkit.texts import random_texts, short_hard_texts
from tests.survival.test_hangs import run

TEXTS = ["Hello, world!", None, "", "twelve bytes", "thirteen byte", "naïve 中文 <|endoftext|>"] * 3
PLAIN_TYPES = [
    *[pa.string(), pa.large_string(), pa.string_view()],
    *[pa.binary(), pa.large_binary(), pa.binary_view()],
]
KEY_TYPES = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture
def tok():
    return omnitok.from_pretrained("gpt-4o")


def check(tok, column, texts, **options):
    expected = [None if text is None else tok.encode(text, **options).tokens for text in texts]
    ids, counts = tok.encode_column(column, **options), tok.count_column(column, **options)
    assert len(ids) == len(counts) == len(texts)
    for result, kind, rows in [
        (ids, pa.large_list(pa.uint32()), expected),
        (counts, pa.uint32(), [None if row is None else len(row) for row in expected]),
    ]:
        array = pa.array(result)
        array.validate(full=True)
        assert array.type == kind
        assert array.to_pylist() == result.tolist() == rows


def check_layouts(tok, array):
    texts = array.to_pylist()
    check(tok, array, texts)
    check(tok, array[9:16], texts[9:16])
    check(tok, array[4:4], [])
    check(tok, pa.chunked_array([array[:5], array[5:5], array[5:]])[2:], texts[2:])
    check(tok, pa.chunked_array([], array.type), [])
    check(tok, pa.table({"text": array}).slice(3), texts[3:])
    check(tok, pa.StructArray.from_arrays([array[1:]], ["text"])[2:], texts[3:])


@pytest.mark.parametrize("kind", PLAIN_TYPES, ids=str)
def test_strings_and_bytes(tok, kind):
    check_layouts(tok, pa.array(TEXTS, kind))


@pytest.mark.parametrize("keys", KEY_TYPES, ids=str)
@pytest.mark.parametrize("values", [pa.string(), pa.string_view(), pa.large_binary()], ids=str)
def test_dictionaries_with_null_keys_and_null_values(tok, keys, values):
    indices = pa.array([4, None, 0, 1, 2, 3] * 3, keys)
    check_layouts(tok, pa.DictionaryArray.from_arrays(indices, pa.array(TEXTS, values)[1:6]))


def test_nulls_and_bytes_of_one_size(tok):
    check_layouts(tok, pa.nulls(18))
    check_layouts(tok, pa.array([b"one", None, b"t w"] * 6, pa.binary(3)))


def test_sequences_and_broken_text(tok):
    texts = ["a", None, b"caf\xe9 \xff", "lone \ud800"]
    check(tok, texts, texts)
    check(tok, np.array(["one", "two words"]), ["one", "two words"])
    check(tok, pa.array([b"caf\xe9 \xff"]), [b"caf\xe9 \xff"])
    assert tok.count_column(iter(["a", "b c"])).tolist() == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.SMOLLM2, models.BERT, models.XLM_ROBERTA])
def test_many_rows_and_one_long_row_with_each_option(repo):
    tok = omnitok.from_pretrained(models.hub(repo))
    texts = [*random_texts(3000), None, *short_hard_texts(), "[SEP] </s> <|im_end|>"]
    texts = [text and text.encode(errors="replace").decode() for text in texts]
    check(tok, pa.array(texts), texts)
    check(tok, pa.array(texts), texts, parse_special=False, add_special_tokens=True)
    long = ["a", "Some more words. " * 40_000, "b"]
    check(tok, pa.array(long), long)


def test_numpy_shares_the_buffers_which_outlive_the_result(tok):
    result = tok.encode_column(["Hello, world!", None, "Hello"])
    ids, offsets, array = np.asarray(result.ids), np.asarray(result.offsets), pa.array(result)
    assert ids.ctypes.data == array.values.buffers()[1].address
    assert offsets.ctypes.data == array.buffers()[1].address
    del result, array
    gc.collect()
    assert (ids.dtype, ids.tolist()) == (np.uint32, [13225, 11, 2375, 0, 13225])
    assert (offsets.dtype, offsets.tolist()) == (np.int64, [0, 4, 4, 5])
    assert not ids.flags.writeable
    assert np.asarray(tok.encode_column([]).ids).size == 0


def test_numpy_takes_the_counts(tok):
    counts = np.asarray(tok.count_column(["Hello, world!", "Hello"]))
    assert (counts.dtype, counts.tolist()) == (np.uint32, [4, 1])
    np.testing.assert_array_equal(np.array(tok.count_column(["Hello", None])), [1, np.nan])


@pytest.mark.slow
def test_a_lack_of_memory_is_a_memory_error():
    script = """
tok, rows = omnitok.from_pretrained("gpt-4o"), ["ab"] * 3_000_000
ids = tok.encode_column(rows)
cap(100)
for call in (tok.count_column, tok.encode_column, lambda rows: ids.tolist()):
    try:
        call(rows)
    except MemoryError:
        print(tok.count_column(["a b"]).tolist())
"""
    assert run(script).split() == ["[2]"] * 3


def test_the_input_is_released(tok):
    before = pa.total_allocated_bytes()
    tok.count_column(pa.array(TEXTS))
    tok.count_column(pa.chunked_array([TEXTS, TEXTS]))
    with pytest.raises(TypeError):
        tok.count_column(pa.array(range(100)))
    assert pa.total_allocated_bytes() <= before


@pytest.mark.parametrize(
    ("column", "named"),
    [
        (pa.array([1]), "not int64"),
        (pa.chunked_array([], pa.float32()), "not float32"),
        (pa.array([["a"]]), r"not list\(string"),
        (pa.array([1]).dictionary_encode(), "int64"),
        (pa.table({"a": ["x"], "b": ["y"]}), r'\["a", "b"\]; select one column'),
        ([1], "not int"),
        ({"text": ["a"]}, "not dict"),
        ("one text", "put it in a list"),
    ],
)
def test_another_type_is_named(tok, column, named):
    for call in (tok.count_column, tok.encode_column, tok.model_inputs):
        with pytest.raises(TypeError, match=named):
            call(column)


def test_a_stream_that_fails_says_why(tok):
    def batches():
        yield pa.record_batch({"text": ["a"]})
        raise OSError("the disk is gone")

    stream = pa.RecordBatchReader.from_batches(pa.schema({"text": pa.string()}), batches())
    with pytest.raises(ValueError, match="the disk is gone"):
        tok.count_column(stream)


def test_a_key_outside_the_dictionary_is_an_error(tok):
    column = pa.DictionaryArray.from_arrays(pa.array([0, 7]), pa.array(["a"]), safe=False)
    with pytest.raises(ValueError, match="row 1 is damaged"):
        tok.count_column(column)


def test_decode_batch_takes_lists_arrays_and_columns(tok):
    texts = ["Hello, world!", "", "<|endoftext|>中文"]
    column = tok.encode_column(texts)
    for rows in (column, column.tolist(), pa.array(column), pa.chunked_array([pa.array(column)])):
        assert tok.decode_batch(rows) == texts
    padded = tok.model_inputs(["Hello, world!", "Hello"])["input_ids"]
    assert tok.decode_batch(padded, skip_special_tokens=True) == ["Hello, world!", "Hello"]


@pytest.mark.parametrize("call", ["count_column", "encode_column", "model_inputs", "decode_batch"])
def test_other_backends_say_what_is_needed(call):
    tok = omnitok.from_pretrained("gpt2", backend="tiktoken")
    with pytest.raises(omnitok.UnsupportedError, match=f"{call} needs the native backend"):
        getattr(tok, call)([])
