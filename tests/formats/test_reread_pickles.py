"""Pickles of version 0.1.0 open although their files are now read differently."""

import shutil

import pytest

import omnitok
from devkit import fixtures, models
from tests.formats.test_folders import copy, mistral
from tests.formats.test_gguf import write

pytestmark = pytest.mark.slow

ADDED = {"added_tokens_decoder": {"100262": {"content": "<|user|>", "special": True}}}


def ranks(folder):
    shutil.copy(fixtures.rank_file("cl100k_base"), folder / "cl100k_base.tiktoken")
    return copy(folder, folder, without=["cl100k_base.tiktoken"], tokenizer_config=ADDED)


MAKERS = {
    "added token": lambda to: copy(models.hub(models.GPT2), to, without=[], tokenizer_config=ADDED),
    "ranks": ranks,
    "vocab.json": lambda to: copy(models.hub(models.SMOLLM2), to),
    "legacy": lambda to: mistral(to, tokenizer_config={"legacy": False}),
    "llama": lambda to: mistral(to, tokenizer_config={"tokenizer_class": "LlamaTokenizer"}),
    "generic": lambda to: mistral(to, config={"model_type": "mistral"}),
    "gptoss": lambda to: write(to / "model.gguf", "gpt-2", "gptoss"),
}
#: What that version stored for each.
FINGERPRINTS = {
    "added token": "65b95baa67394d1e79adae6cdbceb1f2",
    "ranks": "7a17b9d520e8e68673d2fac8cf1e9b6b",
    "vocab.json": "09ba5360a691b72e522f2ceb13c73547",
    "legacy": "18b96fa7b66ad8d7a98c7bc1c8d3f99e",
    "llama": "18b96fa7b66ad8d7a98c7bc1c8d3f99e",
    "generic": "18b96fa7b66ad8d7a98c7bc1c8d3f99e",
    "gptoss": "76f0c165390fbacd378f9aaa42b74c86",
}


@pytest.mark.parametrize("name", MAKERS)
def test_it_opens_with_the_new_ids(name, tmp_path):
    path = MAKERS[name](tmp_path)
    opened = omnitok.loading.restore(str(path), {}, FINGERPRINTS[name])
    assert opened.encode("a<|user|></s>b") == omnitok.from_pretrained(path).encode("a<|user|></s>b")
    with pytest.raises(omnitok.FormatError, match="not the same tokenizer"):
        omnitok.loading.restore(str(path), {}, FINGERPRINTS[name][::-1])
