"""Inputs and events that could hang a process or end it. Each runs in a child, under caps."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from devkit import fixtures, models
from tests.formats import tiny

pytestmark = pytest.mark.slow

#: `cap(megabytes)` leaves the process that much more memory.
CAPPED = """
import os, resource, signal, sys, threading, time, omnitok, omnitok.errors
signal.alarm(180)

def cap(megabytes):
    with open("/proc/self/statm") as sizes:
        size = int(sizes.read().split()[0]) * os.sysconf("SC_PAGE_SIZE") + (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (size, size))
"""


def run(script, *arguments, seconds=10):
    """What a script prints, within so many seconds of CPU."""
    script = f"resource.setrlimit(resource.RLIMIT_CPU, ({seconds}, {seconds}))\n{script}"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", CAPPED + script]
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_a_document_that_was_in_use_at_a_fork_fails_at_once_and_an_idle_one_works():
    script = """
tok = omnitok.from_pretrained("gpt-4o")
busy, idle, text = tok.document(), tok.document("two words"), "some words " * 500_000
stop = threading.Event()

def edit():
    while not stop.is_set():
        busy.replace(0, busy.num_chars, text)

thread = threading.Thread(target=edit)
thread.start()
statuses = set()
while 7 not in statuses:
    time.sleep(0.01)
    if not (child := os.fork()):
        signal.alarm(20)
        assert idle.num_tokens == 2
        try:
            os._exit(busy.num_tokens not in (0, tok.count(text)))
        except omnitok.UnsupportedError as error:
            os._exit(7 if "forked" in str(error) else 1)
    statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
stop.set()
thread.join()
print(statuses - {0, 7}, busy.num_tokens == tok.count(text))
"""
    assert run(script) == "set() True"


#: Random words, with which no cache helps.
LETTERS = """
def letters(megabytes):
    table = b"abcdefghijklmno " * 16
    return os.urandom(megabytes << 20).translate(table).decode()
"""


@pytest.mark.parametrize(
    "call",
    [
        "tok.encode(text)",
        "tok.count(data)",
        "tok.offsets(text)",
        "tok.chunk(text, 100)",
        "tok.truncate(text, 10**7)",
        "tok.document(text)",
        "tok.encode_batch([text])",
        "tok.count(run)",
    ],
)
def test_control_c_ends_a_long_call(call):
    """Signals that wait for the end of a call run their handler once, and this one needs three."""
    script = f"""
tok, text = omnitok.from_pretrained("gpt-4o"), letters(60)
data, run, runs = text.encode(), text.replace(" ", "p"), []
expected = tok.count(run[:100_000])

def handle(*_):
    runs.append(None)
    if len(runs) == 3:
        raise KeyboardInterrupt

signal.signal(signal.SIGVTALRM, handle)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
try:
    {call} is None or os._exit(1)
except KeyboardInterrupt:
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(tok.count(run[:100_000]) == expected)
"""
    assert run(LETTERS + script) == "True"


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("gpt-4o", "tok.encode(words)"),
        ("gpt-4o", "tok.encode(words.encode())"),
        ("gpt-4o", "tok.encode_array(words)"),
        ("gpt-4o", "tok.encode_batch([words[:9000]] * 10_000)"),
        ("gpt-4o", "tok.offsets(words)"),
        ("gpt-4o", "tok.offsets(words[:8_000_000])"),
        ("gpt-4o", "tok.document(words)"),
        ("gpt-4o", "tok.count(run)"),
        ("gpt-4o", "tok.decode([tok.vocab.id(b' ' * 64)] * 4_000_000)"),
        ("claude-sonnet-5", "tok.count(run)"),
        ("bert", "tok.offsets(run)"),
        ("unigram", "tok.count(words)"),
        ("other", "tok.count(run)"),
    ],
)
def test_a_lack_of_memory_is_a_memory_error(tmp_path, name, call):
    script = f"""
tok, words, run = omnitok.from_pretrained(sys.argv[1]), "a b " * 20_000_000, "ab" * 20_000_000
expected = tok.count("a b")
cap(150)
try:
    {call}
except MemoryError:
    print(tok.count("a b") == expected)
"""
    (tmp_path / "other.json").write_bytes(tiny.SMALL.replace(b"ByteLevel", b"Whitespace", 1))
    (tmp_path / "spiece.model").write_bytes((models.hub(models.T5) / "spiece.model").read_bytes())
    paths = {
        "bert": models.hub(models.BERT),
        "unigram": tmp_path / "spiece.model",
        "other": tmp_path / "other.json",
    }
    assert run(script, paths.get(name, name)) == "True"


@pytest.mark.parametrize("engine", ["rank file", "Isolated", "Removed"])
@pytest.mark.parametrize(
    ("pattern", "text", "outcome"),
    [
        (r"(a+)+b|.", "'a' * 40", "40"),
        (r"(a+)+b|.", "('a' * 20 + ' ') * 2000", "42000"),
        (r"(a+)+b|.", "'a' * 1_000_000", "gave up"),
        (r"(a|aa)+(?=b)|.", "'a' * 80", "gave up"),
        (r"(a|aa)+(?=b)|.", "('a' * 24 + ' ') * 20_000", "gave up"),
        (r"(a|aa)+(?=b)|(?<=c)a", "('a' * 24 + ' ') * 20_000", "gave up"),
        (r"(a|aa)+(?=b)|.", "('a' * 24 + '<s>') * 20_000", "gave up"),
    ],
)
def test_a_split_pattern_has_one_limit_and_prints_no_panic(
    tmp_path, engine, pattern, text, outcome
):
    script = f"""
options = dict(pattern=sys.argv[2], special_tokens={{"<s>": 256}})
options = options if sys.argv[3] == "rank file" else {{}}
try:
    print(omnitok.from_pretrained(sys.argv[1], **options).count({text}))
except omnitok.LimitError as error:
    print("gave up" if "split pattern gave up" in str(error) else error)
"""
    # With `invert`, what is removed lies between the matches. That takes the `tokenizers` engine.
    split = {"pattern": {"Regex": pattern}, "behavior": engine, "invert": engine == "Removed"}
    bytes_only = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    stages = [{"type": "Split", **split}, {**bytes_only, "use_regex": False}]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    content = tiny.bpe(
        {"a": 0, "Ġ": 1},
        [],
        pre_tokenizer={"type": "Sequence", "pretokenizers": stages},
        added_tokens=[{"id": 2, "content": "<s>", "special": True, **flags}],
    )
    (tmp_path / "model").write_bytes(tiny.BYTES if engine == "rank file" else content)
    assert run(script, tmp_path / "model", pattern, engine) == outcome


def test_a_long_added_token_that_nearly_matches_everywhere():
    script = """
special = {"a" * 16_000 + "b": 60_000, "a" * 8_000 + "c": 60_001}
tok = omnitok.from_pretrained(sys.argv[1], pattern=".", special_tokens=special)
print(tok.count("a" * 500_000), tok.encode("a" * 500_000 + "b").tokens[-2:])
"""
    assert run(script, fixtures.rank_file("r50k_base")) == "500000 [64, 60000]"


def test_a_user_with_no_home_gets_no_folder_named_tilde():
    script = """
import omnitok._native
os.chdir(sys.argv[1])
for name in ("HOME", "XDG_CACHE_HOME", "OMNITOK_CACHE_DIR"):
    os.environ.pop(name, None)
if os.getuid() == 0:
    os.setuid(54321)  # Only root can become a user whom the system does not know.
print(omnitok.from_pretrained("./small.json").count("ab"), os.listdir())
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        Path(folder, "small.json").write_bytes(tiny.SMALL)
        assert run(script, folder) == "1 ['small.json']"
