"""The options that say which files a model is loaded from, against a stand-in for the Hub."""

import shutil
from pathlib import Path

import pytest

from devkit import models
from tests.cli.shell import records, run
from tests.sources.conftest import isolate
from tests.sources.stores import PROBE, REPO, Server, expected, tokenizer_files


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """It has SmolLM2's files on `main`, and GPT-2's on `old`."""
    with Server() as server:
        server.publish(tokenizer_files())
        server.publish(tokenizer_files(models.GPT2), "old")
        isolate(monkeypatch, tmp_path / "home", server.url)
        yield server


def ids(*options):
    return records("encode", "--json", *options, stdin=PROBE.encode())[0]["tokens"]


def test_revision(hub):
    assert ids("-m", REPO, "--revision", "old") == expected(models.GPT2) != expected()
    status, _, error = run("count", "-m", REPO, "--revision", "absent")
    assert status == 2 and "absent" in error


def test_download_dir_and_refresh(hub):
    options = ["-m", REPO, "--download-dir", "kept"]
    assert ids(*options) == expected()
    assert list(Path("kept").rglob("tokenizer.json"))
    assert not list(Path("home").rglob("tokenizer.json"))
    hub.publish(tokenizer_files(models.GPT2))
    assert ids(*options) == expected()
    assert ids(*options, "--refresh") == expected(models.GPT2)


def test_mode():
    Path("model").mkdir()
    shutil.copy(models.hub(models.GPT2) / "tokenizer.json", "model")
    shutil.copy(models.mistral("tokenizer.model.v1"), "model")
    mistral = ids("-m", str(models.mistral("tokenizer.model.v1")))
    assert ids("-m", "model") == mistral != expected(models.GPT2)
    assert ids("-m", "model", "--mode", "hf") == expected(models.GPT2)
    status, _, error = run("count", "-m", "model", "--mode", "fast")
    assert status == 2 and "choose from auto, hf" in error


def test_pattern():
    options = ["-m", str(models.qwen()), "--pattern", "(?s)."]
    assert len(ids(*options)) == len(PROBE)


def test_the_output_has_no_secret_of_a_url(hub):
    url = f"{hub.url}/files/tokenizer.json"
    status, output, error = run("count", "--json", "--budget=0", "-m", f"{url}?secret", "hello.txt")
    assert status == 1 and url in output and url in error and "secret" not in output + error
