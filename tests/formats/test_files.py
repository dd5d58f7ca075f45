"""Choosing among files, and refusing bad ones."""

import os
import random
import shutil
import struct

import pytest

import omnitok
from devkit import models
from tests.formats.tiny import BYTES, GGUF, SMALL, bpe, ids, load


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"\x89PNG\r\n", "not a tokenizer.json"),
        (b'{"model_type": "llama"}', "no vocabulary"),
        (b'{"model": {,}}', "not valid JSON.*line 1"),
        (b'{"model": {"type": "Magic"}}', "not a valid tokenizer.json"),
        (b'{"a": 0}', "no merges.txt"),
        (bpe({"a": 0, "b": 1}, ["a b"]), 'merge 1 needs "ab"'),
        (bpe({"a": 0, "b": 0}, []), "id 0 to two tokens"),
        (bpe({"a": -1}, []), "-1 for an id"),
        (GGUF + struct.pack("<Q", 0), "no vocabulary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(content, message, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(omnitok.FormatError, match=f"tokenizer.json.*{message}"):
        omnitok.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("content", "options", "error", "message"),
    [
        (BYTES, {"pattern": None}, ValueError, "pattern option"),
        (BYTES, {"pattern": "("}, omnitok.FormatError, "not a valid regex"),
        (BYTES, {"special_tokens": {"<x>": 5}}, omnitok.FormatError, "id 5, which is taken"),
        (BYTES + b"YWI= 7\n", {}, omnitok.FormatError, "id 7 to two tokens"),
        (BYTES + b"YQ== 256\n", {}, omnitok.FormatError, "97 and 256 are the same token"),
        (BYTES + b"YWI", {}, omnitok.FormatError, "line 257"),
        (BYTES[:-9], {}, omnitok.FormatError, "byte 0xFF"),
        (SMALL, {}, ValueError, "its own pattern"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_ranks(content, options, error, message, tmp_path):
    (tmp_path / "ranks").write_bytes(content)
    with pytest.raises(error, match=message):
        omnitok.from_pretrained(tmp_path / "ranks", **{"pattern": ".", **options})


@pytest.mark.parametrize(
    "original",
    [
        lambda: models.hub(models.GPT2) / "tokenizer.json",
        lambda: models.mistral("tokenizer.model.v1"),
        lambda: models.gguf("llama-spm"),
    ],
)
def test_a_cut_off_file_says_so(original, tmp_path):
    content = original().read_bytes()
    for size in [*range(20, 60), len(content) // 2, len(content) - 50]:
        (tmp_path / "file").write_bytes(content[:size])
        os.utime(tmp_path / "file", (0, 0))
        with pytest.raises(omnitok.FormatError, match="cut off"):
            load(tmp_path / "file")


@pytest.mark.slow
@pytest.mark.parametrize(
    "original", [lambda: models.hub(models.T5) / "spiece.model", lambda: models.gguf("llama-spm")]
)
def test_damage_never_panics(original, tmp_path):
    rng, outcomes = random.Random(0), set()
    for _ in range(20):
        content = bytearray(original().read_bytes())
        for _ in range(rng.choice([1, 1, 30])):
            content[rng.choice([rng.randrange(900), -rng.randrange(240_000)])] = rng.randrange(256)
        (tmp_path / "file").write_bytes(content)
        try:
            outcomes.add(len(load(tmp_path / "file").offsets("ﬁ 中 a", True, True)) > 0)
        except omnitok.Error:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_a_byte_order_mark_changes_nothing(tmp_path):
    (tmp_path / "plain").write_bytes(SMALL)
    (tmp_path / "marked").write_text(SMALL.decode(), encoding="utf-16")
    assert load(tmp_path / "marked").fingerprint == load(tmp_path / "plain").fingerprint


def test_the_mode_chooses_the_file(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(SMALL)
    assert ids(load(tmp_path), "ab") == ids(load(tmp_path, mode="deepseek_v32"), "ab") == [2]
    with pytest.raises(omnitok.ModelNotFoundError, match=r"no tekken\.json, tokenizer\.model\.v"):
        load(tmp_path, mode="mistral")
    with pytest.raises(ValueError, match='mode "grok2" does not read'):
        load(tmp_path / "tokenizer.json", mode="grok2")
    with pytest.raises(ValueError, match='no mode "fast"'):
        load(tmp_path, mode="fast")

    shutil.copy(models.mistral("tokenizer.model.v1"), tmp_path)
    assert ids(load(tmp_path), "ab") == ids(load(tmp_path, mode="mistral"), "ab") == [534]
    assert ids(load(tmp_path, mode="hf"), "ab") == [2]
