"""The compiled cache."""

import os

import pytest

from devkit import models
from tests.formats.tiny import SMALL, bpe, ids, load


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
