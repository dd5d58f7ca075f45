"""Past a stated limit, the refusal is quick and clear. Each case runs under caps of its own."""

import os
import resource
import subprocess
import sys

import pytest

from devkit import models, stand_ins
from tests.cli.shell import COMMAND

MAX_BYTES, MAX_SECONDS = 3 << 29, 30

PRELUDE = """
import itertools, json, sys
import omnitok

def shared(depth):
    # Small in memory, and 2 ** depth values when it is written out.
    return [shared(depth - 1)] * 2 if depth else "a"

def nested(depth, value=None):
    for _ in range(depth):
        value = {"items": value}
    return value

def refused(words, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except omnitok.LimitError as error:
        assert words in str(error) and len(str(error)) < 400, error
    else:
        sys.exit(f"nothing was refused for {words!r}")
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))


def run_capped(*command):
    # Each thread reserves address space, so their number must not depend on the machine.
    threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMNITOK_THREADS", "MALLOC_ARENA_MAX"], "1")
    environment = {**os.environ, **threads}
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, env=environment)


def check(script, *arguments):
    done = run_capped(sys.executable, "-c", PRELUDE + script, *arguments)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_chats():
    script = """
count = omnitok.from_pretrained(sys.argv[1]).count_messages
hello = {"role": "user", "content": "Hello"}
refused("100 deep", count, [hello], tools=[{"name": "f", "parameters": nested(100_000)}])
refused("100 deep", count, [hello], documents=nested(101))
refused("4194304 values", count, [{**hello, "extra": shared(60)}])
refused("1,048,576 values", count, itertools.repeat(hello))
hosted = omnitok.from_pretrained("gpt-4o").count_messages
refused("1,048,576 values", hosted, itertools.repeat(hello))
refused("512 MiB", hosted, [{**hello, "content": "a" * 10**6}] * 10**5)
refused("512 MiB", count, [{**hello, "content": "a" * 10**6}] * 10**5)
refused("could open a special token", count, [{**hello, "content": "<" * 60_000_000}])
assert count([{**hello, "extra": nested(97)}]) == count([hello])
"""
    check(script, models.hub(models.SMOLLM2))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["deepseek_v32", "mistral"])
def test_the_arguments_of_a_call(mode):
    script = """
count = omnitok.from_pretrained(sys.argv[1], mode=sys.argv[2]).count_messages
for depth in [700, 100_000] if sys.argv[2] == "deepseek_v32" else [100_000]:
    call = {"id": "abcdefghi", "name": "f", "arguments": '{"a":' * depth + "1" + "}" * depth}
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": "1", "tool_call_id": "abcdefghi"},
    ]
    refused("nested", count, messages)
"""
    v3 = "mistral_instruct_tokenizer_240323.model.v3"
    check(script, models.mistral(v3) if mode == "mistral" else models.deepseek(), mode)


@pytest.mark.slow
def test_templates(tmp_path):
    script = """
count = omnitok.from_pretrained(sys.argv[1]).count_messages
messages = [{"role": "user", "content": "Hello"}]
for words, template in [
    ("longer than", "a" * 10**8),
    ("too long a tag", "{{ " + "(" * 100_000 + "1" + ")" * 100_000 + " }}"),
    ("too long a tag", "{{ 1" + " + 1" * 20_000 + " }}"),
    ("nests too deeply", "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"),
    ("makes a value", "{{ 'a' * 10**12 }}"),
    ("too much text", "{% set a = 'a' * 10**6 %}{% for _ in range(10**5) %}{{ a }}{% endfor %}"),
]:
    refused(words, count, messages, chat_template=template)
refused("makes a value", count, messages, chat_template="{{ strftime_now('%1000Y'*10**6) }}")
refused("4 MiB", lambda: omnitok.from_pretrained(sys.argv[2], backend="python").count_messages([]))
"""
    (tmp_path / "tokenizer.json").symlink_to(models.hub(models.GPT2) / "tokenizer.json")
    with open(tmp_path / "chat_template.jinja", "wb") as file:
        file.truncate(1 << 34)
    check(script, models.hub(models.SMOLLM2), tmp_path)


@pytest.mark.slow
def test_grammars():
    script = """
from omnitok.grammar import GuidanceBackend, validate_request

def chain(length):
    rules = "".join(f"r{n}: r{n + 1}\\n" for n in range(length))
    return f'start: r0\\n{rules}r{length}: "a"'

tok = omnitok.from_pretrained("gpt2")
tags = {"triggers": ["<"], "structures": [{"begin": "<f>", "schema": {}, "end": "</f>"}] * 4097}
links = {f"d{n}": {"type": "array", "items": {"$ref": f"#/$defs/d{n + 1}"}} for n in range(9000)}
for compile in (validate_request, GuidanceBackend(tok).compile_grammar):
    refused("1,048,576 characters", compile, "regex", "a" * 10**8)
    refused("1,048,576 characters", compile, "json", {"enum": shared(60)})
    refused("too deeply", compile, "json", nested(100_000))
    refused("4,096 triggers", compile, "structural_tag", tags)
    refused("32,768 rules", compile, "grammar", chain(33_000))
    # These overflow an ordinary stack.
    compile("grammar", chain(32_000))
    compile("json", {"$ref": "#/$defs/d0", "$defs": {**links, "d9000": {}}})
refused("vocab_size", GuidanceBackend, tok, vocab_size=10**12)
"""
    check(script)


@pytest.mark.slow
def test_a_text():
    check("""
tok = omnitok.from_pretrained("gpt-4o")
run = b"a" * (2**27 + 1)
refused("unbroken run of more than 128 MiB", tok.count, run)
refused("unbroken run of more than 128 MiB", tok.encode, run)
del run
try:
    tok.encode(b"1," * 2**28)
except (omnitok.LimitError, MemoryError):
    assert tok.count("Hello") == 1
else:
    sys.exit("the ids should not fit")
""")


def test_the_python_backend():
    script = """
refused("unbroken run", omnitok.from_pretrained("gpt2", backend="python").count, "a" * 10**7)
refused("128 MiB", omnitok.from_pretrained, "/dev/zero", backend="python")
"""
    check(script)


@pytest.mark.slow
def test_a_reply_without_end():
    def flood(wire):
        wire.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            wire.write(b" " * (1 << 20))

    script = """
count = omnitok.from_pretrained("m", base_url=sys.argv[1], server="vllm", timeout=600).count
refused("too large, at more than 1,0", count, "a")
refused("too large, at more than 268,435,456", count, "a" * 10**8)
"""
    with stand_ins.serving(lambda *_: flood) as server:
        check(script, server.url)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["truncate", "-n", "5"], "536,870,912 characters"),
        (["count"], "128 MiB"),
        (["show"], "16,777,216 characters"),
        (["count", "-m", "gpt2", "--backend", "python"], "256 MiB"),
    ],
)
def test_an_input_without_end(arguments, words):
    done = run_capped(*COMMAND, *arguments, "--raw", "/dev/zero")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr


def test_inputs_that_make_a_regex_go_back(tmp_path):
    rules = ["*a" * 30 + "*b", "*[a]?" * 30 + "*c", "*" + "?" * 60 + "c"]
    (tmp_path / ".gitignore").write_text("\n".join(rules))
    for name in ("a" * 200, "a" * 200 + "b"):
        (tmp_path / name).write_text("Hello")
    listed = run_capped(*COMMAND, "count", tmp_path).stdout
    assert "a" * 200 + "\n" in listed and "ab\n" not in listed

    (tmp_path / "ids").write_text("{" + '"tokens":[' * 300_000)
    assert "is not an id" in run_capped(*COMMAND, "decode", tmp_path / "ids").stderr
