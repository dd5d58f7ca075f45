"""One long text is shared between cores, and no id may notice."""

import os
import subprocess
import sys

import pytest

from tests import models
from tests.material import ROOT

SCRIPT = """
import hashlib, sys, omnitok
from benchmarks import corpus
tok = omnitok.from_pretrained(sys.argv[1])
text = "<|endoftext|></s>[SEP] ".join(sum((corpus.documents(k, 1) for k in corpus.KINDS), []))
ids = tok.encode_array(text, add_special_tokens=True)
assert tok.count(text.encode(), add_special_tokens=True) == len(ids)
print(hashlib.sha256(ids).hexdigest())
"""
MODELS = {
    "o200k": lambda: "gpt-4o",
    "sentencepiece": lambda: models.mistral("tokenizer.model.v1"),
    "wordpiece": lambda: models.hub(models.BERT),
    "unigram": lambda: models.hub(models.XLM_ROBERTA),
}


@pytest.mark.parametrize("model", MODELS)
def test_any_number_of_threads_gives_the_same_ids(model):
    command = [sys.executable, "-c", SCRIPT, MODELS[model]()]
    one, three = (
        subprocess.check_output(command, cwd=ROOT, env={**os.environ, "OMNITOK_THREADS": threads})
        for threads in "13"
    )
    assert one == three
