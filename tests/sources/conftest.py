import os
import re
import tempfile
from pathlib import Path

import pytest

from devkit import models
from tests.sources.stores import Server, tokenizer_files


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A server with SmolLM2's tokenizer that stands for every store, and an empty home."""
    models.hub(models.GPT2), models.gguf("qwen2")  # While the real Hub is still in reach.
    files = tokenizer_files()
    with Server() as server:
        server.publish(files)
        isolate(monkeypatch, tmp_path, server.url)
        yield server


def isolate(monkeypatch, home, endpoint):
    for name in list(os.environ):
        if re.match(r"(?i)HF_|HUGGING|TRANSFORMERS_|MODELSCOPE_|OLLAMA_|XDG_CACHE|.*_proxy$", name):
            monkeypatch.delenv(name)
    monkeypatch.delenv("OMNITOK_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    monkeypatch.setenv("MODELSCOPE_ENDPOINT", endpoint)


@pytest.fixture
def cache(tmp_path):
    """The folder of the server's repository in the Hub's cache."""
    return tmp_path / ".cache/huggingface/hub/models--owner--model"


@pytest.fixture
def public():
    """A folder that any user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
