"""Makes what users store, pickles and a download cache, in a form that works on any machine."""

import json
import os
import pickle
import shutil
from unittest import mock

import omnitok
from devkit import fixtures, models
from omnitok import dataset
from omnitok.compat import tiktoken, vllm
from omnitok.logprobs import FlatLogprobs, Logprob
from tests.sources.stores import REPO, Server

TEXT = "The naïve fox's 12345 jumps;\n\t中文 😀  def f(x): return x"
QWEN_OPTIONS = {"pattern": r"\p{L}+|\p{N}|\s+|.", "special_tokens": {"<|end|>": 151643}}


def _only(repo, *files):
    def make(path):
        path.mkdir()
        for file in files:
            shutil.copy(models.hub(repo) / file, path)

    return make


def _link(find):
    return lambda path: path.symlink_to(find())


def _other_engine(path):
    content = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_text())
    path.write_text(json.dumps({**content, "pre_tokenizer": {"type": "Whitespace"}}))


#: How to make each file or folder that a pickle names.
FILES = {
    "gpt2": _link(lambda: models.hub(models.GPT2)),
    "smollm2": _link(lambda: models.hub(models.SMOLLM2)),
    "bert": _link(lambda: models.hub(models.BERT)),
    "t5": _link(lambda: models.hub(models.T5)),
    "mpnet": _link(lambda: models.hub(models.MPNET)),
    "flan-t5": _link(lambda: models.hub(models.FLAN_T5)),
    "xlm-r": _link(lambda: models.hub(models.XLM_ROBERTA)),
    "vocab-json": _only(models.ROBERTA, "vocab.json", "merges.txt", "config.json"),
    "spiece": _only(models.T5, "spiece.model", "config.json", "tokenizer_config.json"),
    "fairseq": _only(models.XLM_ROBERTA, "sentencepiece.bpe.model", "config.json"),
    "other-engine.json": _other_engine,
    "llama3.model": _link(lambda: models.llama(3)),
    "qwen.tiktoken": _link(models.qwen),
    "r50k.tiktoken": _link(lambda: fixtures.rank_file("r50k_base")),
    "tekken.json": _link(lambda: models.mistral("tekken_240911.json")),
    "mistral.model": _link(lambda: models.mistral("tokenizer.model.v1")),
    "llama-spm.gguf": _link(lambda: models.gguf("llama-spm")),
    "qwen2.gguf": _link(lambda: models.gguf("qwen2")),
    "falcon.gguf": _link(lambda: models.gguf("falcon")),
    "bert-bge.gguf": _link(lambda: models.gguf("bert-bge")),
}


def make_files(folder):
    for name, make in FILES.items():
        make(folder / name)


def tokenizers(folder):
    load = omnitok.from_pretrained
    return {
        **{name: load(folder / name) for name in FILES.keys() - {"qwen.tiktoken"}},
        "qwen.tiktoken": load(folder / "qwen.tiktoken", **QWEN_OPTIONS),
        **{name: load(name) for name in ("gpt-4o", "cl100k_base", "p50k_edit", "gpt-oss-20b")},
        **{name: load(name, estimate=True) for name in ("claude-sonnet-4-5", "gemini-2.5-pro")},
        "fairseq by its file": load(folder / "fairseq/sentencepiece.bpe.model"),
        "python backend": load("gpt-4", backend="python"),
        "python backend, folder": load(folder / "gpt2", backend="python"),
        "tiktoken backend": load("gpt-4", backend="tiktoken"),
        "tokenizers backend": load(folder / "bert", backend="tokenizers"),
    }


def others(folder):
    """Each is pickled by a release, and made afresh to compare with."""
    tok, ranks = omnitok.from_pretrained("gpt-4o"), {bytes([byte]): byte for byte in range(256)}
    logprobs = FlatLogprobs()
    logprobs.append({7: Logprob(-0.5, 1, "a")})
    chat = [{"role": "user", "content": TEXT}, {"role": "assistant", "content": "Yes."}]
    count = tok.count_request({"messages": chat})
    (folder / "rows.jsonl").write_text('{"text": "Hello, world!"}\n{"text": null}\n')
    return {
        "RequestCount": count,
        "RequestPart": count.parts[0],
        "ChatEncoding": omnitok.from_pretrained(folder / "smollm2").encode_chat(chat),
        "Summary": dataset.count([folder / "rows.jsonl"], field="text", model="gpt2"),
        "RemoteError": omnitok.RemoteError("refused", 401),
        "Encoding": tok.encode(TEXT),
        "Chunk": tok.chunk(TEXT, 8),
        "FlatLogprobs": logprobs,
        "tiktoken drop-in": tiktoken.get_encoding("cl100k_base"),
        "tiktoken drop-in, own ranks": tiktoken.Encoding(
            "own", pat_str=r"\S+|\s", mergeable_ranks=ranks | {b"he": 256}, special_tokens={}
        ),
        "vllm": vllm.get_tokenizer(str(folder / "smollm2")),
    }


#: A model whose ids depend on more than one file, and which lacks most of the optional ones.
CACHED_FILES = {
    "vocab.json": b'{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}',
    "merges.txt": b"#version: 0.2\na b\n",
    "config.json": b'{"model_type": "gpt2", "n_positions": 7}',
}


def filled_cache(folder):
    """Download that model. Return each path in the cache, with its text or its link's target."""
    with Server() as server, mock.patch.dict(os.environ, HF_ENDPOINT=server.url):
        server.publish(CACHED_FILES)
        omnitok.from_pretrained(REPO, download_dir=(cache := folder / "cache"))
    return {
        str(path.relative_to(cache)): (
            {"link": str(path.readlink())} if path.is_symlink() else {"text": path.read_text()}
        )
        for path in sorted(cache.rglob("*"))
        if path.is_file()
    }


def dumps(thing, folder):
    """Protocol 0 is text with no lengths in it, so that a folder's name can be replaced."""
    return pickle.dumps(thing, protocol=0).decode("latin-1").replace(str(folder), "{folder}")


def loads(text, folder):
    return pickle.loads(text.replace("{folder}", str(folder)).encode("latin-1"))
