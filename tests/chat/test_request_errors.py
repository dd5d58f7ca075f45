"""A request's errors as Python raises them. The core's own tests have the full tables."""

import re
import subprocess
import sys

import pytest

import omnitok
from tests.chat.bodies import asking
from tests.chat.chats import QUESTION, said


@pytest.fixture
def tok():
    return omnitok.from_pretrained("gpt-4o")


def with_schema(schema):
    return {"messages": QUESTION, "tools": [{"name": "f", "input_schema": schema}]}


PART = "messages[0].content[1]"


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (asking("a", {"type": "hologram"}), PART),
        (asking("a", preamble="b"), "preamble"),
        (asking("a", tools=[{"type": "bash_20250124", "name": "bash"}]), "tools[0]"),
        ({"messages": [*QUESTION, {"role": "assistant", "text": "a"}]}, "messages[1].text"),
        ({"input": "a", "previous_response_id": "b"}, "previous_response_id"),
    ],
)
def test_what_cannot_be_counted_is_an_error_or_is_listed(tok, smol, body, path):
    for tokenizer in (tok, smol):
        with pytest.raises(omnitok.UnsupportedError, match=f"^{re.escape(path)} is .*skip_unknown"):
            tokenizer.count_request(body)
        with pytest.raises(omnitok.UnsupportedError, match=re.escape(path)):
            tokenizer.trim_request(body, 1000)
        found = tokenizer.count_request(body, skip_unknown=True)
        assert (found.skipped, found.exact) == ([path], False) and found.total > 0


CALL = {"type": "tool_use", "name": "f", "input": {"when": 1j}}


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ('{"messages": [{"role": "user", "content": tru}]}', ValueError, "messages[0].content is"),
        (None, TypeError, "the request must be an object"),
        ({"messages": [said("user", 3)]}, TypeError, "messages[0].content must be"),
        (asking("a", CALL), TypeError, f"{PART}.input.when must be JSON data"),
        ('{"input":' + "[" * 100_000, omnitok.LimitError, "input[0][0]"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_wrong_body_is_an_error_that_names_the_path(tok, smol, body, error, words):
    for tokenizer in (tok, smol):
        with pytest.raises(error, match=re.escape(words)):
            tokenizer.count_request(body, skip_unknown=True)


@pytest.mark.slow
def test_data_that_shares_its_parts_cannot_unfold_into_a_huge_body(tok):
    shared = {}
    for _ in range(60):
        shared = [shared, shared]
    with pytest.raises(omnitok.LimitError, match="values"):
        tok.count_request(with_schema(shared))


#: Counts a huge body with more and more memory to spare, until it has enough.
SHORT_OF_MEMORY = """
import json, omnitok, resource
tok = omnitok.from_pretrained("gemini-2.5-flash")
tok.count("warm")
user = lambda content: {{"role": "user", "content": content}}
body = {}
for spare_mb in (2, 5, 11, 23, 45, 90, 180, 2000):
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    with open("/proc/self/statm") as sizes:
        size = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + (spare_mb << 20), -1))
    try:
        tok.count_request(body)
    except MemoryError:
        print("refused")
    else:
        print("counted")
        break
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        '{"messages": [user("hello there")] * 60_000}',
        'json.dumps({"messages": [user(["a"] * 100_000)]})',
        '{"messages": [user([{"type": "tool_result", "content": "\\x01 a" * 700_000}])]}',
        '{"input": [{"type": "function_call", "name": "f", "arguments": str([1] * 300_000)}]}',
    ],
    ids=["messages", "parts in JSON", "result", "arguments"],
)
def test_a_huge_body_with_little_memory_to_spare_raises_memory_error(body):
    command = [sys.executable, "-c", SHORT_OF_MEMORY.format(body)]
    outcomes = subprocess.check_output(command, text=True).split()
    assert (outcomes[0], outcomes[-1]) == ("refused", "counted")


def test_json_is_read_as_people_save_it(tok):
    total = tok.count_request(asking("a\ufffd")).total
    for body in [
        '\ufeff{"messages": [{"role": "user", "content": "a\\ud83d"}]}\r\n',
        b'{"messages": [{"role": "user", "content": "a\xff"}]}',
        asking("a\ud83d"),
    ]:
        assert tok.count_request(body).total == total
        assert tok.count_request(tok.trim_request(body, 100)).total == total


def test_a_model_without_requests_says_so():
    with pytest.raises(omnitok.UnsupportedError, match="no chat template"):
        omnitok.from_pretrained("gpt2").count_request(asking("a"))
