import json
import shutil

import pytest

import omnitok
from devkit import models


@pytest.fixture(scope="session")
def smol():
    return omnitok.from_pretrained(models.hub(models.SMOLLM2))


@pytest.fixture
def smol_with(tmp_path):
    """Makes a folder with SmolLM2's vocabulary and this configuration."""

    def make(**config):
        shutil.copy(models.hub(models.SMOLLM2) / "tokenizer.json", tmp_path)
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
        return tmp_path

    return make


@pytest.fixture(scope="session")
def qwen(tmp_path_factory):
    """SmolLM2's vocabulary with Qwen3's template, which has tools."""
    folder = tmp_path_factory.mktemp("qwen")
    shutil.copy(models.hub(models.SMOLLM2) / "tokenizer.json", folder)
    shutil.copy(models.chat_templates() / "Qwen-Qwen3-0.6B.jinja", folder / "chat_template.jinja")
    return omnitok.from_pretrained(folder)
