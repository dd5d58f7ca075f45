"""The native `Encoding`, `encode` and `count`, and the reading of a `str` in place."""

import copy
import ctypes
import gc
import inspect
import os
import pickle
import random
import subprocess
import sys

import pytest

import omnitok
from devkit.fixtures import ROOT
from omnitok import _native
from omnitok._fallback import encoding as fallback

tok = omnitok.from_pretrained("gpt-4o")


@pytest.mark.parametrize("Encoding", [_native.Encoding, fallback.Encoding])
def test_both_encodings_behave_alike(Encoding):
    encoding = Encoding([5, 6], num_chars=7)
    assert list(encoding) == [[5, 6], 2, 7]
    assert repr(encoding) == "Encoding(tokens=[5, 6], num_tokens=2, num_chars=7)"
    assert encoding == Encoding([5, 6], 7) == copy.copy(encoding)
    assert all(encoding != it for it in (Encoding([5], 7), Encoding([5, 6], 8), ([5, 6], 2, 7)))
    assert encoding and not Encoding([], 0)
    assert (Encoding.__module__, Encoding.__doc__) == ("omnitok.encoding", omnitok.Encoding.__doc__)
    encoding.tokens += [8]
    assert encoding.num_tokens == 3
    for refused in (len, hash):
        with pytest.raises(TypeError):
            refused(encoding)


@pytest.mark.parametrize("name", ["encode", "count"])
def test_a_native_method_is_documented_as_its_twin(name):
    native, twin = getattr(omnitok.Tokenizer, name), getattr(fallback.BaseTokenizer, name)
    assert not inspect.isfunction(native)
    assert inspect.getdoc(native) == inspect.getdoc(twin)
    assert [(it.name, it.default) for it in inspect.signature(native).parameters.values()] == [
        (it.name, it.default) for it in inspect.signature(twin).parameters.values()
    ]


def test_a_bound_method_can_go_to_another_process():
    assert type(tok) is omnitok.Tokenizer
    assert pickle.loads(pickle.dumps(tok.count))("Hello, world!") == 4
    assert pickle.loads(pickle.dumps(tok.encode))("Hello,").tokens == [13225, 11]


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_batch_leaves_the_collector_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        assert tok.encode_batch(["Hello,"] * 3) == [tok.encode("Hello,")] * 3
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-4", "gpt2", "gpt-oss-20b", "gemini-2.5-flash"])
def test_the_short_way_gives_the_ids_of_the_long_way(name):
    model, rng = omnitok.from_pretrained(name), random.Random(0)
    parts = ["It", "'s", " a", "  ", "\n", "1234", "é", "中", "<|endoftext|>", "<|", "<b>", "_X"]
    for _ in range(2000):
        text = "".join(rng.choices(parts, k=rng.randrange(12)))
        for parse_special in (True, False):
            document = model.document(text, parse_special=parse_special)
            tokens = model.encode(text, parse_special=parse_special).tokens
            # Offsets never take the short way.
            assert len(tokens) == len(model.offsets(text, parse_special=parse_special))
            assert len(tokens) == model.count(text, parse_special=parse_special)
            assert (len(tokens), model.decode(tokens)) == (document.num_tokens, text)


def check_conversion():
    """Hold each width of `str`, at each length and place in a group, to Python's own encoder."""
    rng = random.Random(0)
    edges = [0, 0x41, 0x7F, 0x80, 0xFF, 0x100, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000]
    texts = ["".join(map(chr, [*range(0xD800), *range(0xE000, end)])) for end in (1 << 16, 0x11000)]
    texts.append("".join(map(chr, range(0x10000, 0x110000, 61))))
    for limit in (5, 11, 13):
        palette = [*map(chr, [*edges, 0x10FFFF][:limit]), *"a" * 20]
        texts += ["".join(rng.choices(palette, k=length)) for length in [*range(70)] * 5]
    texts.append("слово and 中文 " * 90_000)
    for text in texts:
        assert tok.encode(text) == tok.encode(text.encode())
    for at in range(40):
        text = "é" * at + "\udc00" + "a" * (40 - at)
        assert tok.encode(text) == tok.encode(text.replace("\udc00", "\ufffd"))
    assert tok.encode(type("Subclass", (str,), {})("naïve 中")) == tok.encode("naïve 中")


def test_a_str_that_holds_no_code_point_is_not_taken_for_utf8():
    """Only C code can make one. Python's encoder then writes bytes that are not UTF-8."""
    make = ctypes.pythonapi.PyUnicode_FromKindAndData
    make.restype = ctypes.py_object
    units = [0x61, 0x10000, 0x110000] * 100
    text = make(4, (ctypes.c_uint32 * 300)(*units), ctypes.c_ssize_t(300))
    assert tok.decode_bytes(tok.encode(text).tokens).decode().startswith("a\U00010000\ufffd")


@pytest.mark.parametrize("limit", ["on", "avx2", "off"])
def test_a_str_is_read_as_python_encodes_it(limit):
    script = "from tests.test_short_calls import check_conversion; check_conversion()"
    environment = {**os.environ, "OMNITOK_SIMD": limit}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
