"""A file past a limit is refused under caps on memory and time, and one at the limit loads."""

import base64
import json
import struct
import sys

import pytest

import omnitok
from tests.formats.tiny import BYTES, GGUF, KEY, bpe
from tests.test_limits import run_capped

MAX_TOKENS = (1 << 21) - 1
LOAD = """
import sys, omnitok
try:
    omnitok.from_pretrained(sys.argv[1], **({"pattern": sys.argv[2]} if sys.argv[2] else {}))
except (omnitok.LimitError, omnitok.FormatError) as error:
    print(type(error).__name__, error)
"""


def refusal(path, pattern=""):
    done = run_capped(sys.executable, "-c", LOAD, path, pattern)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout) < 400
    return done.stdout


def staged(**stages):
    return bpe({"a": 0}, [], **stages)


def nested(depth):
    stage = {"type": "NFC"}
    for _ in range(depth):
        stage = {"type": "Sequence", "normalizers": [stage]}
    return staged(normalizer=stage)


def splits(regexes):
    split = {"type": "Split", "behavior": "Isolated", "invert": False}
    stages = [{**split, "pattern": {"Regex": regex}} for regex in regexes]
    last = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
    return staged(pre_tokenizer={"type": "Sequence", "pretokenizers": [*stages, last]})


def markers(item_count, id_count):
    single = [{"Sequence": {"id": "A"}}] + [{"SpecialToken": {"id": "x"}}] * item_count
    processor = {"single": single, "special_tokens": {"x": {"ids": [0] * id_count}}}
    return staged(post_processor=processor)


def unigram(token):
    vocab = [["a", 0.0], [token, 0.0]]
    return json.dumps({"model": {"type": "Unigram", "unk_id": 0, "vocab": vocab}}).encode()


def tekken(special_count):
    config = {
        "pattern": ".",
        "default_vocab_size": special_count + 256,
        "default_num_special_tokens": special_count,
    }
    lines = map(str.split, BYTES.decode().splitlines())
    vocab = [{"rank": int(rank), "token_bytes": token} for token, rank in lines]
    return json.dumps({"config": config, "vocab": vocab}).encode()


def sentencepiece(pieces):
    """A Unigram model with an unknown token, and then these fields."""
    return b"\n\x05\n\x01?\x18\x02" + pieces + b"\x12\x00\x1a\x00"


def piece(length):
    def field(content):
        return bytes([0x0A, len(content) & 0x7F | 0x80, len(content) >> 7]) + content

    return field(field(b"a" * length))


def gguf_tokens(count):
    key = b"tokenizer.ggml.tokens"
    head = struct.pack("<QQ", 1, len(key)) + key + struct.pack("<IIQ", 9, 8, count)
    return GGUF + head + bytes(8 * count)


#: For each limit: a file with so many, the most that loads, and what the refusal says.
EDGES = [
    (lambda n: bpe({"a": n}, []), MAX_TOKENS - 1, "ids must be below 2097151"),
    (lambda n: bpe({"a": 0, "b" * n: 1}, []), 16 << 10, "16384 bytes in one token"),
    (lambda n: staged(added_tokens=[{"content": "b" * n}]), 16 << 10, "16384 bytes in one token"),
    (lambda n: unigram("b" * n), 1024, "1024 characters in one Unigram token"),
    (lambda n: sentencepiece(piece(n)), 1024, "1024 characters in one Unigram token"),
    (lambda n: splits(["a" * (n - 1), "b"]), 64 << 10, "65536 bytes of regex"),
    (lambda n: splits(["a"] * (n - 1)), 256, "256 stages"),
    (nested, 8, "8 sequences within"),
    (lambda n: staged(extra=json.loads("[" * (n - 1) + "]" * (n - 1))), 127, "127 deep"),
    (lambda n: markers(n, 1), 1024, "1024 special tokens"),
    (tekken, 1 << 16, "65536 special tokens"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("make", "most", "message"), EDGES, ids=[edge[2] for edge in EDGES])
def test_each_side_of_a_limit(make, most, message, tmp_path):
    (tmp_path / "at").write_bytes(make(most))
    assert omnitok.from_pretrained(tmp_path / "at").count("a") > 0
    (tmp_path / "past").write_bytes(make(most + 1))
    said = refusal(tmp_path / "past")
    assert said.startswith("LimitError")
    assert message in said


FAR_PAST = [
    (lambda: b'{"a":[' + b"0," * (17 << 20) + b"0]}", "16777216 JSON values"),
    (lambda: b'{"a":[' + b'{"":0},' * (3 << 20) + b"0]}", "2097152 JSON objects"),
    (lambda: b'{"a":' + b"[" * 1_000_000, "127 deep"),
    (lambda: markers(30_000, 30_000), "1024 special tokens"),
    (lambda: splits(["a"] * 50_000), "256 stages"),
    (lambda: tekken(2_000_000), "65536 special tokens"),
    (lambda: sentencepiece(b"\n\x00" * (MAX_TOKENS + 1)), "2097151 tokens"),
    (lambda: gguf_tokens(MAX_TOKENS + 1), "2097151 tokens"),
    (lambda: GGUF + struct.pack("<Q", 1 << 60), f"claims {1 << 60} keys"),
    (lambda: GGUF + struct.pack("<QQ", 1, (1 << 64) - 1), "bytes of metadata"),
    (lambda: GGUF + KEY + struct.pack("<IIQ", 9, 8, 1 << 62), "items in an array"),
    (lambda: GGUF + KEY + struct.pack("<IIQ", 9, 8, 1 << 26), "cut off"),
    (lambda: GGUF + KEY + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 50_000, "9 arrays"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("make", "message"), FAR_PAST, ids=[case[1] for case in FAR_PAST])
def test_far_past_a_limit(make, message, tmp_path):
    (tmp_path / "file").write_bytes(make())
    assert message in refusal(tmp_path / "file")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "repeats", "pattern", "message"),
    [
        (b"YWI= 4000000000\n", 1, ".", "ids must be below"),
        (b"YQ== 1\n", MAX_TOKENS, ".", "2097151 tokens"),
        (base64.b64encode(b"a" * 16385) + b" 256\n", 1, ".", "16384 bytes in one token"),
        (b"", 1, "a" * 65537, "65536 bytes of regex"),
    ],
    ids=["id", "count", "length", "pattern"],
)
def test_a_rank_file_past_a_limit(more, repeats, pattern, message, tmp_path):
    (tmp_path / "ranks").write_bytes(BYTES + more * repeats)
    assert message in refusal(tmp_path / "ranks", pattern)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "model.safetensors", "wb") as file:
        file.truncate(8 << 30)
    assert "128 MiB" in refusal(tmp_path / "model.safetensors")
