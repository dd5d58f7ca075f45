"""One tokenizer of each kind of model and each backend, for what must hold on all of them."""

import contextlib
import json

import pytest

import omnitok
from devkit import models, stand_ins

#: Byte-level, SentencePiece BPE, WordPiece and Unigram, each on the engines that run it.
_NATIVE = ["gpt-4o", "roberta", "llama-spm", "bert", "t5", "no-safe-cuts", "byte-runs"]
_OTHERS = ["python:gpt-4", "tiktoken:gpt-4", "tokenizers:bert", "tokenizers:byte-runs"]
_REMOTE = "remote:roberta"
_HUB = {"roberta": models.ROBERTA, "bert": models.BERT, "t5": models.T5}


@pytest.fixture(scope="module", params=[*_NATIVE, *_OTHERS, _REMOTE])
def tok(request, tmp_path_factory):
    backend, _, kind = request.param.rpartition(":")
    with contextlib.ExitStack() as stack:
        options = {"backend": backend or "native"}
        if backend == "remote":
            options["base_url"] = stack.enter_context(stand_ins.serving(stand_ins.tabbyapi)).url
        yield omnitok.from_pretrained(_name(kind, tmp_path_factory.mktemp("model")), **options)


def _name(kind, folder):
    if kind in _HUB:
        return models.hub(_HUB[kind])
    if kind == "llama-spm":
        return models.gguf(kind)
    if kind in ("no-safe-cuts", "byte-runs"):
        path = folder / "tokenizer.json"
        path.write_text(json.dumps(_no_safe_cuts() if kind == "no-safe-cuts" else _byte_runs()))
        return path
    return kind


def _no_safe_cuts():
    """GPT-2 with a split pattern that the engine knows nothing about."""
    content = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_text())
    split = {"type": "Split", "pattern": {"Regex": ".{1,9}"}, "behavior": "Isolated"}
    steps = [{**split, "invert": False}, {**content["pre_tokenizer"], "use_regex": False}]
    return {**content, "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}


def _byte_runs():
    """A Unigram model with byte fallback and Llama 2's decoder, which `tokenizers` runs."""
    tokens = ["<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁etaoin", "▁the"]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    decoders = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    vocab = [[token, -1.0] for token in tokens]
    return {
        "version": "1.0",
        "added_tokens": [{"id": 1, "content": "</s>", "special": True, **flags}],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": {"type": "Unigram", "unk_id": 0, "byte_fallback": True, "vocab": vocab},
    }
