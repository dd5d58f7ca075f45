"""Choosing among files, refusing bad ones, and the compiled cache."""

import base64
import json
import os
import random
import shutil
import struct

import pytest

import omnitok
from omnitok import _native
from tests import models

BYTES = b"".join(base64.b64encode(bytes([byte])) + b" %d\n" % byte for byte in range(256))
GGUF = b"GGUF" + struct.pack("<IQ", 3, 0)
KEY = struct.pack("<QQ", 1, 1) + b"k"


def bpe(vocab, merges):
    stage = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    return json.dumps({"pre_tokenizer": stage, "decoder": stage, "model": model}).encode()


SMALL = bpe({"a": 0, "b": 1, "ab": 2}, ["a b"])


def load(path, **options):
    """Never memoised."""
    return _native.load(str(path), is_path=True, **options)


def ids(backend, text):
    return backend.encode(text, True, False)[0]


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
        (GGUF + struct.pack("<Q", 1 << 60), "claims .* keys"),
        (GGUF + struct.pack("<QQ", 1, (1 << 64) - 1), "claims .* bytes"),
        (GGUF + KEY + struct.pack("<IIQ", 9, 8, 1 << 62), "claims .* items"),
        (GGUF + KEY + struct.pack("<IIQ", 9, 8, 1 << 26), "cut off"),
        (GGUF + KEY + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 50_000, "damaged"),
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
        (BYTES + b"YWI= 4000000000\n", {}, omnitok.LimitError, "ids must be below"),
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


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "model.safetensors", "wb") as file:
        file.truncate(8 << 30)
    with pytest.raises(omnitok.LimitError, match="128 MiB"):
        load(tmp_path / "model.safetensors")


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


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """A model that has been loaded once, and its entry in a cache of its own."""
    monkeypatch.setenv("OMNITOK_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "tokenizer.json").write_bytes(SMALL)
    load(tmp_path)
    [entry] = (tmp_path / "cache/compiled").iterdir()
    return tmp_path, entry


def test_a_second_load_takes_the_entry(cached):
    folder, entry = cached
    written = entry.stat().st_ino
    assert ids(load(folder), "abb") == [2, 1]
    assert entry.stat().st_ino == written


def test_a_damaged_entry_is_written_again(cached):
    folder, entry = cached
    good = entry.read_bytes()
    flipped = [
        good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 9, 40, len(good) - 1)
    ]
    for bad in [b"", good[:100], *flipped]:
        entry.unlink()
        entry.write_bytes(bad)
        assert ids(load(folder), "abb") == [2, 1]
        assert entry.read_bytes() == good


def test_a_change_that_keeps_size_and_date_is_seen(cached):
    file = cached[0] / "tokenizer.json"
    before = file.stat()
    file.write_bytes(bpe({"a": 0, "b": 2, "ab": 1}, ["a b"]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ids(load(cached[0]), "abb") == [1, 2]
    (cached[0] / "tokenizer_config.json").write_text('{"eos_token": "b"}')
    assert load(cached[0]).vocab.eos_id == 2


def test_a_cache_that_cannot_be_written_is_not_missed(cached, monkeypatch):
    monkeypatch.setenv("OMNITOK_CACHE_DIR", str(cached[0] / "tokenizer.json"))
    assert ids(load(cached[0]), "abb") == [2, 1]


def test_the_cache_keeps_its_newest_entries(cached):
    folder, entry = cached
    for age in range(100):
        entry.with_stem(str(age)).touch()
        os.utime(entry.with_stem(str(age)), (age, age))
    entry.unlink()
    load(folder)
    assert entry.exists()
    assert len(list(entry.parent.iterdir())) == 64


@pytest.mark.parametrize(
    "path",
    [
        lambda: models.hub(models.ROBERTA),
        lambda: models.hub(models.T5) / "spiece.model",
        lambda: models.gguf("phi-3"),
    ],
)
def test_an_entry_gives_what_compiling_gave(path, tmp_path, monkeypatch):
    monkeypatch.setenv("OMNITOK_CACHE_DIR", str(tmp_path))
    text = "ﬁne  <mask> <|user|> 中\n</s>"
    first, second = (
        (tok.fingerprint, tok.encode(text, True, True), tok.vocab.special, tok.vocab.pad_id)
        for tok in (load(path()), load(path()))
    )
    assert first == second
