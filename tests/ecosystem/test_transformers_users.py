"""Real callers get the same results from an accelerated tokenizer as from a plain one."""

import shutil

import datasets
import numpy as np
import pytest
import tokenizers
from fastembed import TextEmbedding
from huggingface_hub import hf_hub_download
from langchain_text_splitters import RecursiveCharacterTextSplitter
from transformers import AutoTokenizer, DataCollatorForLanguageModeling, DataCollatorWithPadding

from devkit import models
from devkit.fixtures import ROOT
from devkit.texts import random_texts
from omnitok.compat.transformers import accelerate

PROSE = (ROOT / "LICENSE").read_text()
TEXTS = [*PROSE.split("\n\n"), *random_texts(30)]


@pytest.fixture(params=[models.BERT, models.ROBERTA])
def both(request):
    plain, fast = (AutoTokenizer.from_pretrained(models.hub(request.param)) for _ in range(2))
    return plain, accelerate(fast)


def test_datasets_maps_in_two_processes_with_the_same_fingerprint(both):
    data = datasets.Dataset.from_dict({"text": TEXTS})

    def mapped(tokenizer, process_count):
        def encode(rows):
            return tokenizer(rows["text"], truncation=True, max_length=32)

        result = data.map(encode, batched=True, num_proc=process_count)
        return result._fingerprint, result.to_dict()

    for process_count in (2, None):
        assert mapped(both[1], process_count) == mapped(both[0], process_count)


@pytest.mark.parametrize("whole_word_mask", [False, True])
def test_the_collators_pad_and_mask(both, whole_word_mask):
    def collated(tokenizer):
        asked = {"return_special_tokens_mask": True, "return_offsets_mapping": whole_word_mask}
        masking = DataCollatorForLanguageModeling(
            tokenizer,
            whole_word_mask=whole_word_mask,
            mask_replace_prob=1,
            random_replace_prob=0,
            seed=1,
            return_tensors="np",
        )
        padding = DataCollatorWithPadding(tokenizer, pad_to_multiple_of=8, return_tensors="np")
        rows = [tokenizer(text, padding="max_length", truncation=True, **asked) for text in TEXTS]
        return dict(padding([tokenizer(text) for text in TEXTS])), dict(masking(rows))

    np.testing.assert_equal(collated(both[1]), collated(both[0]))


def test_langchain_splits_by_tokens(both):
    make = RecursiveCharacterTextSplitter.from_huggingface_tokenizer
    plain, fast = (make(it, chunk_size=40, chunk_overlap=5).split_text(PROSE) for it in both)
    assert fast == plain and len(plain) > 4


def test_fastembed_embeds(tmp_path):
    shutil.copytree(models.hub(models.MINILM), tmp_path, dirs_exist_ok=True)
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tmp_path)
    embedding = TextEmbedding(models.MINILM, specific_model_path=str(tmp_path), threads=1)
    expected = list(embedding.embed(TEXTS[:8])), embedding.token_count(TEXTS)
    tokenizer = accelerate(embedding.model.tokenizer)
    assert type(tokenizer.encode("a")) is not tokenizers.Encoding
    np.testing.assert_equal(
        (list(embedding.embed(TEXTS[:8])), embedding.token_count(TEXTS)), expected
    )
