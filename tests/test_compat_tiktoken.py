"""The drop-in against tiktoken itself: the same results, and the same kinds of exception."""

import hashlib
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiktoken as theirs
import tiktoken.load

from devkit import fixtures, models, texts
from omnitok.compat import tiktoken as ours
from tests.test_openai_ids import reference_ids

EOT = "<|endoftext|>"
RULES = [
    {},
    {"allowed_special": "all"},
    {"disallowed_special": ()},
    {"allowed_special": {EOT}},
    {"allowed_special": {EOT, "unknown"}, "disallowed_special": ()},
    {"allowed_special": "all", "disallowed_special": [EOT]},
    {"disallowed_special": {"the"}},
    {"allowed_special": [EOT]},
]
TEXTS = [*texts.short_hard_texts(), *texts.random_texts(150), EOT * 2, None, b"bytes", 5]
IDS = [
    *[[], [0, 11, 200], (64, 65), np.array([64, 65]), range(300), [158], b"ab"],
    *[[50256], [100257], [199999], [100256], [10**6], [-1], [2**32], [1.5], ["a"], "ab", 5, None],
]


def extended(library):
    """As tiktoken's README extends an encoding."""
    base = library.get_encoding("r50k_base")
    return library.Encoding(
        "extended",
        pat_str=base._pat_str.replace(r"\p{N}++", r"\p{N}{1,2}"),
        mergeable_ranks=base._mergeable_ranks,
        special_tokens={**base._special_tokens, "<|fim_prefix|>": 50300},
    )


@pytest.fixture(scope="module", params=[*ours.list_encoding_names()[1:], "extended"])
def pair(request):
    if request.param == "extended":
        return extended(ours), extended(theirs)
    return ours.get_encoding(request.param), theirs.get_encoding(request.param)


def outcome(call, *arguments, **options):
    try:
        result = call(*arguments, **options)
    except Exception as error:
        return type(error)
    return (result.dtype, result.tolist()) if isinstance(result, np.ndarray) else result


def assert_agree(pair, method, *arguments, **options):
    mine, reference = (outcome(getattr(one, method), *arguments, **options) for one in pair)
    assert mine == reference, (method, ascii(arguments)[:200], options)


@pytest.mark.slow
def test_it_has_every_public_member_with_the_same_parameters(pair):
    mine, reference = pair
    for name in [name for name in dir(reference) if not name.startswith("_")] + ["__init__"]:
        member = getattr(reference, name)
        if callable(member):
            parameters = (inspect.signature(m).parameters for m in (getattr(mine, name), member))
            first, second = ([(p.name, p.kind) for p in side.values()] for side in parameters)
            assert first == second
        else:
            assert getattr(mine, name) == member
    assert repr(mine) == repr(reference)
    assert_agree(pair, "token_byte_values")
    assert pickle.loads(pickle.dumps(mine)).encode("a 12345") == reference.encode("a 12345")


@pytest.mark.slow
def test_encoding(pair):
    for text in TEXTS:
        assert_agree(pair, "encode_ordinary", text)
        for rules in RULES:
            assert_agree(pair, "encode", text, **rules)
            # tiktoken forgets to repair surrogates for this one method.
            if outcome(pair[1].encode_to_numpy, text, **rules) is not UnicodeEncodeError:
                assert_agree(pair, "encode_to_numpy", text, **rules)


@pytest.mark.slow
def test_batches(pair):
    for batch in ([], ["a", ""], TEXTS[:-3], TEXTS):
        assert_agree(pair, "encode_ordinary_batch", batch, num_threads=2)
        for rules in RULES[:-1]:
            assert_agree(pair, "encode_batch", batch, **rules)
    for method in ("decode_batch", "decode_bytes_batch"):
        for batch in ([], IDS[:6], [[10**6]]):
            assert_agree(pair, method, batch)
    for method in ("encode_batch", "encode_ordinary_batch", "decode_batch", "decode_bytes_batch"):
        assert_agree(pair, method, [], num_threads=0)


def test_decoding(pair):
    for ids in [*IDS, *map(pair[1].encode_ordinary, texts.random_texts(100))]:
        for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
            assert_agree(pair, method, ids)
        assert_agree(pair, "decode", ids, errors="strict")


def test_single_tokens(pair):
    for id in (0, 50256, 100256, 100257, 199999, 10**6, -1, 2**32, "a", np.int64(5)):
        assert_agree(pair, "decode_single_token_bytes", id)
        assert_agree(pair, "is_special_token", id)
    for token in ("hello", " the", "Ġthe", b"\xff", "", b"", "no one token", "\ud800", 5):
        assert_agree(pair, "encode_single_token", token)
    for token in pair[1].special_tokens_set:
        assert_agree(pair, "encode_single_token", token)
        assert_agree(pair, "encode_single_token", token.encode())


@pytest.mark.slow
def test_unstable_endings(pair):
    def in_order(encoding, text):
        stable, completions = encoding.encode_with_unstable(text, allowed_special="all")
        return stable, sorted(completions)

    written = ["", "hello fanta", "a\n\n", "x \t\n", f"a{EOT}", f"{EOT}\n", "中", "a\ud800"]
    for text in [*written, "a\u3000\u3000", *texts.random_texts(12, max_parts=8)]:
        mine, reference = (outcome(in_order, encoding, text) for encoding in pair)
        assert mine == reference, ascii(text)


def test_names():
    assert sorted(ours.list_encoding_names()) == sorted(theirs.list_encoding_names())
    prefixed = [f"{prefix}x" for prefix in theirs.model.MODEL_PREFIX_TO_ENCODING]
    others = ["GPT-4o", "openai/gpt-4o", "o200k_base", "claude", "", None]
    for model in [*theirs.model.MODEL_TO_ENCODING, *prefixed, *others]:
        assert_agree((ours, theirs), "encoding_name_for_model", model)
    for name in ("gpt-4o", "O200K_BASE", None, []):
        assert_agree((ours, theirs), "get_encoding", name)
    assert_agree((ours, theirs), "encoding_for_model", "unknown")
    gpt2 = ours.encoding_for_model("gpt-2")
    assert gpt2 is ours.get_encoding("gpt2") is pickle.loads(pickle.dumps(gpt2))
    assert (gpt2.name, gpt2.encode("Hello, world!")) == ("gpt2", [15496, 11, 995, 0])


def test_the_tables_of_models():
    for table in ("MODEL_TO_ENCODING", "MODEL_PREFIX_TO_ENCODING"):
        assert getattr(ours.model, table) == getattr(theirs.model, table)
    assert ours.__version__.split(".")[:2] == theirs.__version__.split(".")[:2]


def test_bytes_that_are_not_utf8(pair):
    for text in texts.random_texts(60, max_parts=12):
        data = text.encode(errors="replace")
        for broken in (data, data[:-1], data + b"\xed", data[:5] + b"\xff" + data[5:]):
            assert_agree(pair, "_encode_bytes", broken)


@pytest.mark.slow
def test_load(tmp_path):
    url = "https://openaipublic.blob.core.windows.net/encodings/r50k_base.tiktoken"
    ranks, path = theirs.load.load_tiktoken_bpe(url), str(tmp_path / "ranks")
    assert ours.load.load_tiktoken_bpe(url) == ranks  # From the cache, which the tests seed.
    ours.load.dump_tiktoken_bpe(ranks, path)
    assert Path(path).read_bytes() == fixtures.rank_file("r50k_base").read_bytes()
    digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
    assert ours.load.load_tiktoken_bpe(path, digest) == ranks
    with pytest.raises(ValueError, match="Hash mismatch"):
        ours.load.load_tiktoken_bpe(path, "0" * 64)
    files = (str(models.hub(models.GPT2) / name) for name in ("merges.txt", "vocab.json"))
    assert ours.load.data_gym_to_mergeable_bpe_ranks(*files) == ranks


def run_script(script, *arguments, **options):
    subprocess.run([sys.executable, "-W", "error", "-c", script, *arguments], check=True, **options)


def test_install_replaces_the_package_and_its_modules(tmp_path):
    (tmp_path / "tiktoken_ext").mkdir()
    (tmp_path / "tiktoken_ext/plugin.py").write_text(
        "ranks = {bytes([byte]): byte for byte in range(256)}\n"
        "arguments = dict(name='bytes', pat_str='.', mergeable_ranks=ranks, special_tokens={})\n"
        "ENCODING_CONSTRUCTORS = {'bytes': lambda: arguments}"
    )
    script = """
import pickle, sys
from omnitok.compat import tiktoken as ours
ours.install()
ours.install()
import tiktoken, tiktoken.load, tiktoken.model, tiktoken.registry
from tiktoken.core import Encoding
assert tiktoken is ours and isinstance(tiktoken.get_encoding("gpt2"), Encoding)
tiktoken.model.MODEL_TO_ENCODING["mine"] = "bytes"
assert tiktoken.encoding_for_model("mine").encode("ab") == [97, 98]
assert pickle.loads(bytes.fromhex(sys.argv[1])).encode("Hello") == [15496]
assert "tiktoken._tiktoken" not in sys.modules
"""
    run_script(script, pickle.dumps(theirs.get_encoding("r50k_base")).hex(), cwd=tmp_path)


def test_install_says_when_it_comes_too_late():
    run_script("""
import tiktoken, warnings
from omnitok.compat import tiktoken as ours
with warnings.catch_warnings(record=True, action="always") as caught:
    ours.install()
    ours.install()
assert len(caught) == 1 and "the real tiktoken was imported before" in str(caught[0].message)
import tiktoken.core
assert tiktoken is ours and tiktoken.core is ours.core
""")


def test_a_wrong_size_of_vocabulary_is_refused():
    ranks = {bytes([byte]): byte for byte in range(256)}
    options = {"pat_str": ".", "mergeable_ranks": ranks, "special_tokens": {}}
    assert_agree((ours, theirs), "Encoding", "bytes", explicit_n_vocab=300, **options)


@pytest.mark.slow
def test_it_gives_the_right_ids_where_tiktoken_panics():
    text = " " * 1_000_100 + "x"
    with pytest.raises(BaseException, match="StackOverflow"):
        theirs.get_encoding("o200k_base").encode_ordinary(text)
    assert ours.get_encoding("o200k_base").encode(text) == reference_ids("o200k_base", text)
