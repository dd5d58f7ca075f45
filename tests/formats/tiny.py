"""Tokenizers of a few tokens, and a way to load them afresh."""

import base64
import json
import struct

from omnitok import _native

BYTES = b"".join(base64.b64encode(bytes([byte])) + b" %d\n" % byte for byte in range(256))
GGUF = b"GGUF" + struct.pack("<IQ", 3, 0)
KEY = struct.pack("<QQ", 1, 1) + b"k"


def bpe(vocab, merges, **stages):
    stage = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    return json.dumps({"pre_tokenizer": stage, "decoder": stage, "model": model, **stages}).encode()


SMALL = bpe({"a": 0, "b": 1, "ab": 2}, ["a b"])


def load(path, **options):
    """Never memoised."""
    return _native.load(str(path), is_path=True, **options)


def ids(backend, text):
    return backend.encode(text, True, False)[0]
