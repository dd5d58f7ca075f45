"""What a Python user can rely on, apart from the ids themselves."""

import copy
import pickle
import random
import subprocess
import sys
import threading

import numpy as np
import pytest
import tiktoken

import omnitok
from devkit import texts
from tests.survival.engines import ENGINES

tok = omnitok.from_pretrained("gpt-4o")
HELLO = [13225, 11, 2375, 0]


def run_python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip()


def test_an_encoding_unpacks_and_has_no_len():
    encoding = tok.encode("Hello, world!")
    tokens, num_tokens, num_chars = encoding
    assert (tokens, num_tokens, num_chars) == (HELLO, 4, 13)
    assert (encoding.tokens, encoding.num_tokens, encoding.num_chars) == (HELLO, 4, 13)
    assert pickle.loads(pickle.dumps(encoding)) == encoding
    with pytest.raises(TypeError, match="num_tokens"):
        len(encoding)


def test_empty_text():
    assert tuple(tok.encode("")) == ([], 0, 0)
    assert (tok.count(b""), tok.offsets(""), tok.decode([]), tok.encode_batch([])) == (
        0,
        [],
        "",
        [],
    )


def test_bytes_count_as_python_decodes_them():
    rng = random.Random(0)
    parts = [
        b"a",
        b" ",
        b"\xe4\xb8\xad",
        b"\xe4\xb8",
        b"\xf0\x9f",
        b"\x80",
        b"\xed\xa0\x80",
        b"\xc0",
    ]
    samples = [b"".join(rng.choices(parts, k=rng.randrange(20))) for _ in range(2000)]
    for data in [*samples, rng.randbytes(300_000)]:
        text = data.decode(errors="replace")
        assert tok.encode(data) == tok.encode(text)
        assert (tok.count(data), tok.offsets(data)) == (tok.count(text), tok.offsets(text))


@pytest.mark.slow
def test_a_long_str_counts_the_same_wherever_its_windows_end():
    for shift in range(4):
        text = "x" * shift + "é \ud83d\ude00" * 600_000
        assert tok.count(text) == tok.encode(text).num_tokens


def test_encode_array_is_a_uint32_buffer():
    array = np.asarray(tok.encode_array("Hello, world!"))
    assert (array.dtype, array.tolist()) == (np.uint32, HELLO)


def test_batches_keep_their_order():
    samples = [*texts.random_texts(6000), b"\xff", "\ud800", ""]
    expected = [tok.encode(text, parse_special=False) for text in samples]
    assert tok.encode_batch(iter(samples), parse_special=False) == expected
    assert tok.count_batch(samples, parse_special=False) == [e.num_tokens for e in expected]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("framed", [True, False])
def test_the_texts_of_a_batch_leave_each_other_alone(engine, framed):
    model = omnitok.from_pretrained(ENGINES[engine]())
    samples = [
        "\U000e0041\u0fd9",
        "\u0fd9",
        b"a\xe4",
        b"\xb8\xad b",
        "",
        " ",
        "a",
        "b " * 40_000,
    ] * 2
    expected = [model.encode(text, add_special_tokens=framed) for text in samples]
    assert model.encode_batch(samples, add_special_tokens=framed) == expected


def test_offsets_are_in_characters():
    assert tok.offsets("Hello, wörld<|endoftext|>", parse_special=True) == [
        (0, 5),
        (5, 6),
        (6, 8),
        (8, 10),
        (10, 12),
        (12, 25),
    ]
    assert tok.offsets("a\U00013000b") == [(0, 1), *[(1, 2)] * 4, (2, 3)]
    assert tok.offsets("a\ud83d\ude00b") == [(0, 1), (1, 3), (3, 4)]
    harmony = omnitok.from_pretrained("o200k_harmony")
    assert harmony.offsets("<|reserved_200018|><|endofprompt|>") == [(0, 19), (19, 34)]


def test_offsets_start_where_tiktoken_says():
    reference = tiktoken.get_encoding("o200k_base")
    for text in texts.random_texts(1000):
        _, starts = reference.decode_with_offsets(tok.encode(text).tokens)
        assert [start for start, _ in tok.offsets(text)] == starts


def test_decoding():
    for ids in (
        HELLO,
        tuple(HELLO),
        iter(HELLO),
        np.array(HELLO),
        tok.encode_array("Hello, world!"),
    ):
        assert tok.decode(ids) == "Hello, world!"
    assert tok.decode([13225, 199999]) == "Hello<|endoftext|>"
    assert tok.decode([13225, 199999], skip_special_tokens=True) == "Hello"
    broken = tok.encode("\U00013000").tokens[:2]
    assert (tok.decode_bytes(broken), tok.decode(broken)) == (b"\xf0\x93", "\ufffd")


@pytest.mark.parametrize("unknown", [199998, 200019, 2**32, -1, 10**30])
def test_an_unknown_id_is_named(unknown):
    for decode in (tok.decode, tok.decode_bytes):
        with pytest.raises(ValueError, match=f"gpt-4o has no token with id {unknown};"):
            decode([11, unknown])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tok.encode(None), "text must be str or bytes, not NoneType"),
        (lambda: tok.count(["a"]), "text must be str or bytes, not list"),
        (lambda: tok.count_batch(["a", 1]), "text must be str or bytes, not int"),
        (lambda: tok.encode_batch("abc"), "put it in a list"),
        (lambda: tok.decode("abc"), "iterable of int, not str"),
        (lambda: tok.decode(5), "iterable of int, not int"),
        (lambda: tok.decode([1.5]), "iterable of int, not of float"),
        (lambda: tok.decode(tok.encode("a")), r"not an Encoding: pass its \.tokens"),
        (lambda: omnitok.from_pretrained(4), "name must be str"),
    ],
)
def test_a_wrong_type_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_a_pickle_is_a_small_checked_reference():
    tok = omnitok.from_pretrained("gpt-4o")  # Other tests empty the memo after this module loads.
    data = pickle.dumps(tok)
    assert len(data) < 300
    assert pickle.loads(data) is tok is copy.deepcopy(tok) is omnitok.from_pretrained("gpt-4o")
    with pytest.raises(omnitok.FormatError, match="not the same tokenizer"):
        pickle.loads(data.replace(b"446a", b"0000"))


def test_lists_own_their_ids():
    token = tok.encode("Hello").tokens[0]
    before = sys.getrefcount(token)
    lists = [tok.encode("Hello").tokens, *(e.tokens for e in tok.encode_batch(["Hello"] * 9))]
    assert sys.getrefcount(token) == before + 10
    lists[0].append(11)
    assert (lists[0], tok.decode(lists[0])) == ([13225, 11], "Hello,")
    del lists
    assert sys.getrefcount(token) == before


def test_a_list_may_hold_anything_that_is_an_index():
    class Emptying:
        def __index__(self):
            ids.clear()
            return 11

    ids = [13225, Emptying(), 2375, 0]
    assert tok.decode(ids) == "Hello,"
    assert tok.decode([13225, np.int64(11), False]) == "Hello,!"


def test_long_work_releases_the_gil():
    text, state = "some words " * 5_000_000, []

    def work():
        state.append("begun")
        tok.count(text)
        state.append("done")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now this thread runs again only if the other lets go.
    try:
        worker = threading.Thread(target=work)
        worker.start()
        seen = list(state)
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == ["begun"]


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["'some words '", "'des mots épars '", r"b'bad \xff bytes '"])
def test_count_needs_no_memory_in_proportion_to_the_text(unit):
    growth = run_python(f"""
import omnitok, resource, sys
peak = lambda: resource.getrusage(0).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
tok, text = omnitok.from_pretrained("gpt-4o"), {unit} * 20_000_000
before = peak()
tok.count(text)
print(peak() - before)""")
    assert int(growth) < 20


def test_count_keeps_the_ids_of_only_a_few_long_pieces():
    growth = run_python("""
import omnitok, resource, sys
peak = lambda: resource.getrusage(0).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
tok, text = omnitok.from_pretrained("gpt-4o"), (b"\\1" * 5000 + b" ") * 8000
before = peak()
tok.count_batch([text, text])
print(peak() - before)""")
    assert int(growth) < 40


def test_a_first_count_imports_next_to_nothing():
    imported = run_python("""
import sys
before = set(sys.modules)
import omnitok
omnitok.from_pretrained("gpt-4o").count("hi")
print(*sorted(name for name in set(sys.modules) - before if not name.startswith("omnitok")))""")
    assert set(imported.split()) <= {"__future__"}


def test_a_first_request_imports_no_slow_module():
    imported = run_python("""
import omnitok, sys
before = set(sys.modules)
tools = [{"type": "function", "function": {"name": "f"}}]
body = {"messages": [{"role": "user", "content": "hi"}], "tools": tools}
omnitok.from_pretrained("gpt-4o").count_request(body)
print(*set(sys.modules) - before)""")
    assert not {"typing", "inspect", "dataclasses", "json", "re", "enum"} & set(imported.split())


@pytest.mark.slow
def test_the_stub_matches_the_extension():
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "omnitok._native"], check=True)
