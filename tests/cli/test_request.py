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
    messages = BODY["messages"]
    result = {**messages[2]["content"][0], "content": "[Cleared to save space.]"}
    for flags, kept in [
        (["--keep", "end"], messages[4:]),
        ([], [*messages[:2], {"role": "user", "content": [result]}, *messages[3:]]),
        (["--free-at-least", "9k"], [messages[0], *messages[9:]]),
    ]:
        found = run("request", "--trim", limit, "--budget", limit, *flags, stdin=JSON.encode())
        assert json.loads(found[1]) == {**BODY, "messages": kept}
        assert (found[0], found[2]) == (0, f"omnitok: this is an estimate for {BODY['model']}\n")
    status, _, error = run("request", "--budget", limit, stdin=JSON.encode())
    assert status == 1 and "1 over the budget" in error
    assert run("request", "--budget", "1%", stdin=JSON.encode())[0] == 0


def test_a_long_request_is_shown_by_its_groups():
    tools = [{"name": f"tool{index}", "input_schema": {}} for index in range(60)]
    body = {**BODY, **bodies.anthropic(200), "tools": tools}
    count = omnitok.from_pretrained(BODY["model"]).count_request(body)
    calls = [part.num_tokens for part in count.parts if part.kind == "tool_call"]
    assert ("tool_call", bodies.NAME, sum(calls), 200) in count.groups
    sizes = [group.num_tokens for group in count.groups]
    assert sizes == sorted(sizes, reverse=True) and sum(sizes) == count.total

    *lines, _ = run("request", stdin=json.dumps(body).encode())[1].splitlines()
    assert len(lines) < 25 and lines[0].endswith(f"{bodies.NAME} (200 parts)")
    assert sum(int(line.split()[0].replace(",", "")) for line in lines) == count.total
    assert any(line.split()[2:4] == ["tool", "and"] for line in lines)
    listed = run("request", "--all", stdin=json.dumps(body).encode())[1]
    assert listed.count("\n") == len(count.parts) + 1 > 800


@pytest.mark.parametrize("wrapper", [None, "body", "params", "request"])
def test_json_lines_give_the_total_and_the_rows_over_budget(count, wrapper):
    short = {"model": "gpt-4o", "input": "Hi"}
    rows = [{"custom_id": "a", wrapper: body} if wrapper else body for body in (short, BODY, short)]
    Path("batch.jsonl").write_text("\r\n\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    total = count.total + 2 * omnitok.from_pretrained("gpt-4o").count_request(short).total

    status, output, error = run("request", "batch.jsonl", "--budget", "100")
    assert output.endswith(f"total of 3 requests for gpt-4o, {BODY['model']}\n")
    assert f"~{total:,} " in output and (status, error.count("\n")) == (1, 1)
    assert error.startswith("omnitok: line 3") and f"{count.total - 100} over the budget" in error
    found = json.loads(run("request", "batch.jsonl", "--budget", "100", "--json")[1])
    assert (found["total"], found["num_requests"], found["exact"]) == (total, 3, False)
    assert found["over_budget"] == [{"line": 3, "total": count.total}]
    assert sum(group["num_tokens"] for group in found["groups"]) == total

    printed = run("request", "batch.jsonl", "--trim", str(count.total - 1), "--keep=end")[1]
    trimmed = {**BODY, "messages": BODY["messages"][4:]}
    rows[1] = {**rows[1], wrapper: trimmed} if wrapper else trimmed
    assert list(map(json.loads, printed.splitlines())) == rows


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
        ([], '{"anthropic_version": "a", "messages": [{"role": "user", "content": "Hi"}]}', "-m "),
        ([], '{"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}', "names no model"),
        ([], '{"model": "http://127.0.0.1:1/tokenizer.json", "input": "Hi"}', "is not fetched"),
        ([], '{"input": "Hi"}\n\n{"input": ', "line 3: input is not valid JSON"),
        ([], '{"input": "Hi"}\n{"custom_id": "b", "body": {}}', "line 2 (b): the request needs"),
        (["--keep", "end"], JSON, "need --trim"),
        (["absent.json"], "", "absent.json"),
    ],
    ids=range(11),
)
def test_a_wrong_request_is_one_line_and_status_2(arguments, body, words):
    status, output, error = run("request", *arguments, stdin=body.encode())
    assert (status, output, error.count("\n")) == (2, "", 1) and words in error
