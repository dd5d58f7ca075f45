"""A model's files are read once, at load."""

import json
import shutil

import pytest

import omnitok
from devkit import models
from omnitok.compat.vllm import configuration
from tests.chat.chats import QUESTION, TOOLS
from tests.chat.test_deepseek import SCRIPT
from tests.chat.test_grok import VOCABULARY
from tests.chat.test_mistral import TEKKEN, V3


def fill(folder, kind):
    """Writes a model of this kind, and returns the mode to load it with."""
    (folder / "encoding").mkdir(parents=True)
    (folder / "config.json").write_text('{"max_position_embeddings": 4321}')
    if kind == "hf":
        for file in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(models.hub(models.SMOLLM2) / file, folder)
    elif kind == "deepseek_v32":
        shutil.copy(models.hub(models.SMOLLM2) / "tokenizer.json", folder)
        (folder / "encoding/encoding_dsv32.py").write_text(SCRIPT)
    elif kind == "grok2":
        (folder / "tokenizer.tok.json").write_text(json.dumps(VOCABULARY))
    else:
        shutil.copy(models.mistral(V3 if kind.endswith("v3") else TEKKEN), folder / kind)
        return "mistral"
    return kind


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["hf", "deepseek_v32", "grok2", "tokenizer.model.v3", "tekken.json"]
)
def test_a_tokenizer_outlives_its_folder(tmp_path, kind):
    kept, deleted = (
        omnitok.from_pretrained(folder, mode=fill(folder, kind))
        for folder in (tmp_path / "kept", tmp_path / "deleted")
    )
    shutil.rmtree(tmp_path / "deleted")
    tools = None if kind in ("hf", "grok2") else TOOLS
    count = deleted.count_messages(QUESTION, tools=tools)
    assert count > deleted.count(QUESTION[0]["content"])
    assert count == kept.count_messages(QUESTION, tools=tools)
    assert count == deleted.count_messages(QUESTION, tools=tools, parse_special=True)
    assert deleted.context_window == 4321
    assert configuration.vocab_size(deleted) == configuration.vocab_size(kept)
    assert configuration.special_tokens(deleted) == configuration.special_tokens(kept)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "tokenizers"])
@pytest.mark.parametrize("file", ["chat_template.jinja", "encoding/encoding_dsv32.py"])
def test_a_huge_template_or_script_is_refused(smol_with, backend, file):
    folder = smol_with()
    (folder / "encoding").mkdir()
    (folder / file).write_text("#" * (5 << 20))
    mode = "hf" if file.endswith("jinja") else "deepseek_v32"
    with pytest.raises(omnitok.LimitError, match=r"4 MiB|1,048,576 characters"):
        tok = omnitok.from_pretrained(folder, backend=backend, mode=mode)
        tok.count_messages(QUESTION, tools=TOOLS)
