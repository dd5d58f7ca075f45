"""The `python` backend against the libraries that own its formats."""

import base64
import json
import random

import pytest
import tiktoken
import tokenizers

import omnitok
from devkit import models, texts
from omnitok._fallback.pure.merge import Merger
from tests import unicode_table
from tests.test_openai_ids import reference_ids

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
BYTES = {bytes([byte]): byte for byte in range(256)}


def pure(name, **options):
    return omnitok.from_pretrained(name, backend="python", **options)


def assert_as_tokenizers(path, samples):
    tok, reference = pure(path), tokenizers.Tokenizer.from_file(str(path))
    for text in samples:
        for parse, add in ((True, True), (False, False)):
            reference.encode_special_tokens = not parse
            mine = tok.encode(text, parse_special=parse, add_special_tokens=add).tokens
            same = mine == reference.encode(text, add_special_tokens=add).ids
            assert same, ascii(text[:200])


def variant(tmp_path, model=None, **fields):
    """The first tokens of GPT-2's tokenizer.json, with some fields replaced."""
    content = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_bytes())
    vocab = {token: id for token, id in content["model"]["vocab"].items() if id < 3256}
    merges = content["model"]["merges"][:3000]
    content["model"] |= {"vocab": vocab, "merges": merges, **(model or {})}
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(content | fields))
    return path


def splitting(*steps):
    last = {**BYTE_LEVEL, "use_regex": False}
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, last]}}


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def added(content, **flags):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": 0, "content": content, **off, **flags}


@pytest.mark.slow
def test_the_table_of_unicode_is_the_references():
    same = unicode_table.PATH.read_text() == unicode_table.table()
    assert same


@pytest.mark.slow
def test_every_code_point():
    tok, reference = pure("o200k_base"), tiktoken.get_encoding("o200k_base")
    # Planes 4 to 13 are empty, and 15 and 16 are all alike.
    for text in texts.every_code_point("a{0}B {0}1"):
        if ord(text[1]) < 0x34000 or ord(text[1]) % 0x10000 == 0:
            same = tok.encode(text).tokens == reference.encode_ordinary(text)
            assert same, ascii(text[1])


@pytest.mark.slow
def test_a_million_spaces_where_tiktoken_fails():
    text = " " * 1_000_100 + "x"
    assert pure("o200k_base").encode(text).tokens == reference_ids("o200k_base", text)
    with pytest.raises(omnitok.Error, match="tiktoken failed on this text"):
        omnitok.from_pretrained("o200k_base", backend="tiktoken").count(text)


def test_the_work_on_a_long_piece_is_in_proportion_to_it():
    looked_up = []

    class Watched(Merger):
        def rank(self, left, right):
            looked_up.append(left)
            return super().rank(left, right)

    reference = tiktoken.get_encoding("o200k_base")
    piece = bytes(random.Random(0).choices(b"etaoin", k=20_000))
    assert Watched(reference._mergeable_ranks).encode(piece) == reference._encode_single_piece(
        piece
    )
    assert len(looked_up) < 3 * len(piece)


@pytest.mark.slow
def test_deepseek():
    samples = [*texts.random_texts(500), "<｜User｜>hi<think>", "a1234中文かな!abc"]
    assert_as_tokenizers(models.deepseek(), samples)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["python", "tiktoken"])
def test_a_rank_file_with_its_pattern(backend):
    pattern = r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|(\p{N})| ?[^\s\p{L}\p{N}]+|\s+$|\s+(?!\S)"
    special = {"<|endoftext|>": 151643}
    lines = map(bytes.split, models.qwen().read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    reference = tiktoken.Encoding(
        "q", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special
    )
    options = {"pattern": pattern, "special_tokens": special}
    tok = omnitok.from_pretrained(models.qwen(), backend=backend, **options)
    for text in texts.random_texts(500):
        assert tok.encode(text).tokens == reference.encode(text, allowed_special="all"), ascii(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {"pre_tokenizer": {**BYTE_LEVEL, "add_prefix_space": True}},
        {"pre_tokenizer": {**BYTE_LEVEL, "add_prefix_space": True, "use_regex": False}},
        {"model": {"ignore_merges": True, "merges": [["Ġ", "t"], ["h", "e"], ["Ġ", "t"]]}},
        splitting(split(r"\p{N}{1,3}+|\s+$|^.|(\P{L})\d|[\S\p{Han}]\x{20}")),
        splitting(split(r" ?\p{L}+|\p{P}", "Removed", invert=True)),
        splitting(split(". ", kind="String"), {"type": "Digits", "individual_digits": False}),
        {
            "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}]},
            "added_tokens": [
                added("<|endoftext|>", special=True, lstrip=True),
                added("<|", rstrip=True),
                added(" the", normalized=True),
                added("½", normalized=True, special=True),
                added("ing", lstrip=True, rstrip=True),
            ],
        },
        {
            "post_processor": {
                "type": "TemplateProcessing",
                "single": [
                    {"SpecialToken": {"id": "s", "type_id": 0}},
                    {"Sequence": {"id": "A", "type_id": 0}},
                ],
                "pair": [{"Sequence": {"id": side, "type_id": 0}} for side in "AB"],
                "special_tokens": {"s": {"id": "s", "ids": [1, 2], "tokens": ['"', "#"]}},
            }
        },
    ],
)
def test_each_step_that_it_runs(tmp_path, fields):
    assert_as_tokenizers(variant(tmp_path, **fields), ["", *texts.random_texts(1000)])


def test_normalizing_follows_the_older_unicode_of_tokenizers(tmp_path):
    marks = [f"a{chr(point)}\u0334" for point in (0x301, 0x7FD, 0x1ABF, 0x10D24)]
    samples = [*marks, "\U00011935\U00011930", "\u32ff", "\u1112\u1161\u11ab"]
    for form in ("NFC", "NFKC"):
        assert_as_tokenizers(variant(tmp_path, normalizer={"type": form}), samples)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"model": {"type": "WordPiece"}}, "a WordPiece model"),
        ({"model": {"dropout": 0.1}}, "BPE with dropout"),
        ({"normalizer": {"type": "Lowercase"}}, "a Lowercase normalizer"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "Metaspace"),
        (splitting({"type": "Punctuation"}), "a Punctuation pre-tokenizer"),
        (splitting(split("a", "MergedWithNext")), "MergedWithNext"),
        (splitting(split(r"\w+")), r"\\w"),
        (splitting(split(r"\p{Thai}")), "Thai"),
        (splitting(split("[a[b]]")), "a class within a class"),
        ({"added_tokens": [added("x", single_word=True)]}, "single_word"),
    ],
)
def test_any_other_step_is_refused_by_name(tmp_path, fields, named):
    with pytest.raises(omnitok.UnsupportedError, match=rf"{named}.*omnitok\[tokenizers\]"):
        pure(variant(tmp_path, **fields))


@pytest.mark.parametrize("backend", ["python", "tokenizers"])
@pytest.mark.parametrize(
    "fields",
    [
        {"model": {"merges": ["no such"]}},
        {"model": {"merges": [["a", "\0"]]}},
        {"model": {"vocab": {"a": -1}}},
        {"model": {"vocab": None}},
        {"added_tokens": [{}]},
        {"normalizer": 5},
        splitting(split("(")),
    ],
)
def test_a_damaged_tokenizer_json(tmp_path, backend, fields):
    with pytest.raises(omnitok.FormatError):
        omnitok.from_pretrained(variant(tmp_path, **fields), backend=backend)


def test_a_panic_in_tokenizers_is_an_error(tmp_path):
    path = variant(tmp_path, **splitting(split("(a|aa)+(?=b)b|.")))
    with pytest.raises(omnitok.Error, match="tokenizers failed"):
        omnitok.from_pretrained(path, backend="tokenizers").count("a" * 60)


RANKS = "".join(f"{base64.b64encode(token).decode()} {rank}\n" for token, rank in BYTES.items())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_file_as_an_editor_saves_it(tmp_path, encoding):
    path = tmp_path / "ranks"
    path.write_text(f"{RANKS}YWI= 256\n\n\n", encoding=encoding, newline="\r\n")
    assert pure(path, pattern=".+", special_tokens={}).encode("abc").tokens == [256, 99]


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (RANKS + "YWI= 5", omnitok.FormatError, "same rank"),
        (RANKS + "YQ== 256", omnitok.FormatError, "line 257: a repeated token"),
        (RANKS[:-3], omnitok.FormatError, "same rank|line 256"),
        (RANKS[:70], omnitok.FormatError, "no token for the byte 0x0a"),
        ("", omnitok.FormatError, "no token for the byte"),
        ('{"model": {"vocab"', omnitok.FormatError, "cut off"),
        ("<!DOCTYPE html>", omnitok.FormatError, "HTML"),
        ("version https://git-lfs.github.com/spec/v1", omnitok.FormatError, "Git LFS"),
        ("GGUF", omnitok.UnsupportedError, "GGUF, which needs the native backend"),
        ("\n\x0e\n\x05<unk>\x15\0", omnitok.UnsupportedError, "SentencePiece"),
        ('{"config": {}}', omnitok.UnsupportedError, "needs the native backend"),
        (RANKS, ValueError, "give both pattern and special_tokens"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_file_that_it_cannot_read(tmp_path, content, error, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(error, match=message):
        pure(tmp_path / "file")
