"""A long text is cut into windows, and shared between cores. No id may notice."""

import os
import pickle
import subprocess
import sys

import pytest
import tiktoken
import tokenizers
from sentencepiece import SentencePieceProcessor

import omnitok
from devkit import corpus, models

SCRIPT = """
import pickle, sys, omnitok
tok, texts = pickle.load(sys.stdin.buffer)
text = "".join(texts)
ids, batch = tok.encode(text).tokens, [encoding.tokens for encoding in tok.encode_batch(texts)]
assert tok.count(text) == tok.count(text.encode()) == len(ids)
assert tok.count_batch(texts) == [len(ids) for ids in batch]
assert batch == [tok.encode(text).tokens for text in texts]
pickle.dump(ids, sys.stdout.buffer)
"""
MODELS = {
    "o200k": lambda: "gpt-4o",
    "smollm2": lambda: models.hub(models.SMOLLM2) / "tokenizer.json",
    "deepseek": models.deepseek,
    "sentencepiece": lambda: models.mistral("tokenizer.model.v1"),
    "wordpiece": lambda: models.hub(models.BERT) / "tokenizer.json",
    "unigram": lambda: models.hub(models.XLM_ROBERTA) / "tokenizer.json",
}


def reference_ids(name, text):
    if name == "gpt-4o":
        return tiktoken.get_encoding("o200k_base").encode_ordinary(text)
    if name.suffix == ".json":
        return tokenizers.Tokenizer.from_file(str(name)).encode(text, add_special_tokens=False).ids
    return SentencePieceProcessor(str(name)).encode(text)


def documents(megabytes):
    return [text for kind in corpus.KINDS for text in corpus.documents(kind, megabytes)]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_any_number_of_threads_gives_the_references_ids(model):
    name = MODELS[model]()
    texts = [text + "<|endoftext|>[SEP] " for text in documents(0.4)]
    expected, given = reference_ids(name, "".join(texts)), (omnitok.from_pretrained(name), texts)
    for threads in "13":
        environment = {**os.environ, "OMNITOK_THREADS": threads}
        command = [sys.executable, "-c", SCRIPT]
        output = subprocess.check_output(command, input=pickle.dumps(given), env=environment)
        assert pickle.loads(output) == expected


@pytest.mark.slow
@pytest.mark.parametrize("model", [models.BERT, models.XLM_ROBERTA, models.T5])
def test_windows_do_not_move_offsets(model):
    path, text = models.hub(model) / "tokenizer.json", "".join(documents(0.15))
    reference = tokenizers.Tokenizer.from_file(str(path))
    reference.no_truncation()
    expected = reference.encode(text, add_special_tokens=False).offsets
    assert omnitok.from_pretrained(path).offsets(text) == expected


@pytest.mark.slow
def test_a_signal_ends_a_batch_that_would_take_an_hour():
    script = """
import omnitok, signal, sys
tok, texts = omnitok.from_pretrained("gpt-4o"), ["some words " * 10_000] * 2_000_000
signal.signal(signal.SIGVTALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_VIRTUAL, 1)
try:
    tok.count_batch(texts)
except KeyboardInterrupt:
    sys.exit(tok.count_batch(texts[:9]) != [20_001] * 9)
sys.exit("it finished")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
