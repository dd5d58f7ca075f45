"""Disks that are full or read-only, and a compiled cache that must not fill one."""

import os

import pytest

from devkit import models
from tests.sources.loads import AS_A_USER, ids, leftovers, start_load
from tests.sources.stores import REPO, expected, tokenizer_files

#: A write past this size fails, as it does on a full disk.
FULL_AT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def loads_quietly(name, prelude):
    return start_load(name, prelude).communicate() == (f"{expected()}\n", "")


def is_refused_for_the_cache(prelude):
    message = start_load(REPO, prelude).communicate()[1]
    return "DownloadError: cannot write to the cache" in message and "download_dir" in message


def make_read_only(folder):
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)


@pytest.mark.parametrize("room", [0, 1_000_000])
def test_a_download_to_a_full_disk_is_refused_and_leaves_nothing(server, cache, room):
    assert is_refused_for_the_cache(FULL_AT.format(room))
    assert leftovers(cache) == []


@pytest.mark.slow
def test_a_refresh_on_a_full_disk_loses_nothing(server, monkeypatch):
    ids(REPO)
    server.publish(tokenizer_files(models.GPT2))
    with monkeypatch.context() as patch:
        patch.setenv("OMNITOK_REFRESH", "1")
        assert is_refused_for_the_cache(FULL_AT.format(1000))
    assert loads_quietly(REPO, FULL_AT.format(0))


@pytest.mark.parametrize("room", [0, 1_000_000])
def test_a_local_model_needs_no_room(compiled, room):
    assert loads_quietly(models.hub(models.SMOLLM2), FULL_AT.format(room))
    assert list(compiled.iterdir()) == []


def test_read_only_caches_serve_what_they_have(server, public, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(public))
    ids(REPO)
    make_read_only(public)
    monkeypatch.setenv("OMNITOK_CACHE_DIR", str(public))
    assert loads_quietly(REPO, AS_A_USER)
    assert not (public / "compiled").exists()
    monkeypatch.setenv("HF_HUB_CACHE", str(public / "empty"))
    assert is_refused_for_the_cache(AS_A_USER)


def test_the_compiled_cache_keeps_the_newest_512_mib(compiled):
    compiled.mkdir(parents=True)
    for day in range(10):
        with open(compiled / f"{day}.omnitok", "wb") as entry:
            entry.truncate(100 << 20)
        os.utime(entry.name, (0, day * 86400))
    ids(models.hub(models.SMOLLM2))
    kept = sorted((path.stem for path in compiled.iterdir()), key=lambda stem: (len(stem), stem))
    assert kept[:-1] == ["5", "6", "7", "8", "9"]
