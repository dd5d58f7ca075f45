"""Models whose own files the tests cannot get, rebuilt around real vocabularies."""

import functools
import gzip
import io
import json
import struct

import gguf
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE

from devkit import models
from devkit.cache import cached


def _once(write):
    """Makes a function that fills a folder into one that gives that folder."""
    return functools.cache(lambda: cached(f"rebuilt-{write.__name__}-1", write))


def gguf_keys(name):
    """The `tokenizer.ggml` keys of one of llama.cpp's files. Its own reader takes many seconds."""
    data, keys = io.BytesIO(models.gguf(name).read_bytes()), {}

    def read(kind):
        if kind == gguf.GGUFValueType.STRING:
            return data.read(read(gguf.GGUFValueType.UINT64)).decode()
        if kind == gguf.GGUFValueType.ARRAY:
            kind, count = struct.unpack("<IQ", data.read(12))
            return [read(kind) for _ in range(count)]
        layout = "<" + "BbHhIif?..Qqd"[kind]
        return struct.unpack(layout, data.read(struct.calcsize(layout)))[0]

    data.seek(16)
    for _ in range(read(gguf.GGUFValueType.UINT64)):
        key = read(gguf.GGUFValueType.STRING).removeprefix("tokenizer.ggml.")
        keys[key] = read(read(gguf.GGUFValueType.UINT32))
    return keys


def changed_gguf(name, path, **changes):
    """One of llama.cpp's files with keys replaced, changed by a function, or dropped for None."""
    keys = gguf_keys(name)
    keys |= {key: new(keys[key]) if callable(new) else new for key, new in changes.items()}
    writer = gguf.GGUFWriter(path, keys["general.architecture"])
    for key, value in keys.items():
        if "." not in key and value is not None:
            writer.add_key_value(f"tokenizer.ggml.{key}", value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@_once
def falcon(folder):
    """Falcon's tokens and merges, as llama.cpp has them, with the stages of its tokenizer.json."""
    keys = gguf_keys("falcon")
    vocab = {token: id for id, token in enumerate(keys["tokens"])}
    merges = [tuple(merge.split(" ")) for merge in keys["merges"]]
    tokenizer = Tokenizer(BPE(vocab, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Punctuation("contiguous"),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            pre_tokenizers.Digits(),
            pre_tokenizers.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(vocab)[:12])
    tokenizer.save(str(folder / "tokenizer.json"))


@_once
def clip(folder):
    """CLIP's merges, numbered as OpenAI does and then saved by transformers."""
    lines = gzip.decompress(models.clip_merges().read_bytes()).decode().split("\n")[1:48895]
    bytes_ = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*bytes_, *(f"{byte}</w>" for byte in bytes_), *(s.replace(" ", "") for s in lines)]
    vocab = {token: id for id, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    (folder / "vocab.json").write_text(json.dumps(vocab))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *lines]))
    start = AddedToken("<|startoftext|>", normalized=True, special=True)
    merges = [tuple(line.split()) for line in lines]
    transformers.CLIPTokenizer(vocab, merges, bos_token=start).save_pretrained(folder)


@_once
def chatglm(folder):
    """Mistral's pieces, in the old form of tokenizer.json whose added tokens are normalized."""
    (folder / "tokenizer.model").write_bytes(models.mistral("tokenizer.model.v1").read_bytes())
    tokenizer = transformers.LlamaTokenizer.from_pretrained(folder).backend_tokenizer
    tokenizer.pre_tokenizer = None
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    texts = ["<unk>", "<s>", "</s>", "[gMASK]", "sop", "<|user|>"]
    tokenizer.add_tokens([AddedToken(t, normalized=True, special=t != "sop") for t in texts])
    tokenizer.save(str(folder / "tokenizer.json"))
