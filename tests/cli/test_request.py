"""`omnitok request`."""

import json
from pathlib import Path

import pytest

import omnitok
from tests.chat import bodies
from tests.cli.shell import records, run

BODY = {"model": "claude-sonnet-4-5", **bodies.anthropic(3)}
JSON = json.dumps(BODY, ensure_ascii=False, indent=2)


@pytest.fixture
def count():
    return omnitok.from_pretrained(BODY["model"]).count_request(BODY)


def test_the_breakdown_has_the_largest_part_first(count):
    status, output, error = run("request", stdin=JSON.encode())
    *lines, total = (line.split() for line in output.splitlines())
    assert (status, error, total) == (0, "", [f"~{count.total}", "total", "for", BODY["model"]])
    sizes = sorted((part.num_tokens for part in count.parts), reverse=True)
    assert [int(line[0]) for line in lines] == sizes
    assert lines[1][2:] == ["tool", "tools[0]", "find_train"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_however_it_was_saved(count, encoding):
    Path("body.json").write_text(JSON, encoding=encoding, newline="\r\n")
    [found] = records("request", "--json", "body.json")
    assert (found["total"], found["exact"], found["skipped"]) == (count.total, False, [])
    assert sum(part["num_tokens"] for part in found["parts"]) == count.total


@pytest.mark.slow
def test_another_model_and_its_cost():
    expected = omnitok.from_pretrained("gpt-4o").count_request(BODY)
    [found] = records("request", "--json", "--cost", "-m", "gpt-4o", stdin=JSON.encode())
    assert (found["total"], found["cost"]) == (expected.total, float(expected.cost()))
    assert "as input, at list price" in run("request", "--cost", stdin=JSON.encode())[1]


def test_trimming_and_budgets(count):
    limit = str(count.total - 1)
    [trimmed] = records("request", "--trim", limit, "--budget", limit, stdin=JSON.encode())
    assert trimmed == {**BODY, "messages": BODY["messages"][4:]}
    status, _, error = run("request", "--budget", limit, stdin=JSON.encode())
    assert status == 1 and "1 over the budget" in error
    assert run("request", "--budget", "1%", stdin=JSON.encode())[0] == 0


def test_what_is_skipped_is_named_and_names_stay_text():
    body = json.dumps(
        {"input": "a", "tools": [{"name": "\x1b[2J"}, {"type": "web_search"}]}
    ).encode()
    status, output, error = run("request", "--skip-unknown", stdin=body)
    assert (status, error) == (0, "omnitok: skipped tools[1]\n") and "\\x1b[2J" in output
    assert "--skip-unknown" in run("request", stdin=body)[2]


@pytest.mark.parametrize(
    ("arguments", "body", "words"),
    [
        ([], "", "not valid JSON"),
        ([], '{"messages": [3]}', "messages[0] must be an object"),
        ([], '{"contents": "Hi"}', "names no model"),
        (["--trim", "5"], JSON, "last user turn need"),
        (["absent.json"], "", "absent.json"),
    ],
    ids=range(5),
)
def test_a_wrong_request_is_one_line_and_status_2(arguments, body, words):
    status, output, error = run("request", *arguments, stdin=body.encode())
    assert (status, output, error.count("\n")) == (2, "", 1) and words in error
