"""Requests as Python and Lua pass them. The core's own tests hold the rules of billing."""

import base64
import copy
import json
import pickle
import subprocess
import sys
from decimal import Decimal

import pytest

import omnitok
from devkit.fixtures import ROOT
from devkit.neovim import run_lua
from tests.chat import bodies
from tests.chat.bodies import MODELS, SHAPES, asking, image_part, picture
from tests.chat.chats import said


def count(model, body, **options):
    return omnitok.from_pretrained(model).count_request(body, **options)


def tokens(model, body, kind):
    return sum(part.num_tokens for part in count(model, body).parts if part.kind == kind)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_body_is_a_dict_or_json_and_is_not_changed(shape):
    model, body = "claude-sonnet-4-5", shape()
    found = count(model, body)
    assert (found.exact, found.skipped) == (False, [])
    assert sum(part.num_tokens for part in found.parts) == found.total
    kinds = "tool system message tool_call tool_result message message overhead"
    assert [part.kind for part in found.parts] == kinds.split()
    assert count(model, json.dumps(body)) == count(model, json.dumps(body).encode()) == found
    assert count(model, {**body, "temperature": 0.5, "timeout": object()}) == found
    assert body == shape()


@pytest.mark.parametrize("model", MODELS)
def test_count_messages_agrees(model):
    total = count(model, bodies.chat()).total
    assert omnitok.from_pretrained(model).count_messages(**bodies.chat()) == total


def test_extra_body_is_merged_in_python_and_in_lua():
    body = bodies.chat()
    split = {"messages": body["messages"], "extra_body": {"tools": body["tools"]}}
    assert count("gpt-4o", split) == count("gpt-4o", json.dumps(split)) == count("gpt-4o", body)
    script = 'return require("omnitok").from_pretrained("gpt-4o"):count_request(...).total'
    assert run_lua(script, json.dumps(split)) == [count("gpt-4o", body).total]


def test_parts_say_where_they_are():
    found = count("claude-sonnet-4-5", bodies.anthropic())
    assert [(part.path, part.name) for part in found.parts[:5]] == [
        ("tools[0]", "find_train"),
        ("system", "system"),
        ("messages[0]", "user"),
        ("messages[1].content[0]", "find_train"),
        ("messages[2].content[0]", "find_train"),
    ]
    assert pickle.loads(pickle.dumps(found)) == copy.copy(found) == found


@pytest.mark.parametrize(
    ("format", "options"),
    [("PNG", {}), ("GIF", {}), ("WEBP", {}), ("JPEG", {"icc_profile": bytes(100_000)})],
)
def test_an_image_is_sized_from_its_header_alone(format, options):
    whole = picture(1000, 1000, format, **options)
    head = whole[: 140_000 if options else 256].rstrip("=").ljust(1 << 20, "A")
    body = asking("a", image_part(head + "not base64 at all!"))
    assert tokens("claude-sonnet-4-5", body, "image") == 3 + 36 * 36


def test_googles_and_amazons_sdks_take_files_as_bytes():
    text = b"word " * 1000
    for body in [
        {"contents": {"inline_data": {"mime_type": "text/plain", "data": text}}},
        asking({"document": {"name": "a", "format": "txt", "source": {"bytes": text}}}),
    ]:
        assert 1000 <= tokens("claude-sonnet-4-5", body, "document") < 1060


@pytest.mark.slow
def test_the_objects_of_the_three_sdks_count_as_their_json():
    import anthropic.types
    import openai.types.chat
    import openai.types.responses
    from google.genai import types

    body = bodies.chat()
    body["messages"][2] = openai.types.chat.ChatCompletionMessage(**body["messages"][2])
    assert count("gpt-4o", {**body, "tool_choice": openai.omit}) == count("gpt-4o", bodies.chat())

    body = bodies.responses()
    body["input"][1] = openai.types.responses.ResponseFunctionToolCall(**body["input"][1])
    assert count("gpt-5", body) == count("gpt-5", bodies.responses())

    body, model = bodies.anthropic(), "claude-sonnet-5"
    body["messages"][1]["content"] = [
        anthropic.types.ToolUseBlock(**body["messages"][1]["content"][0])
    ]
    assert count(model, {**body, "thinking": anthropic.NOT_GIVEN}) == count(
        model, bodies.anthropic()
    )

    plain, model, image = bodies.gemini(), "gemini-3-flash-preview", picture(700, 900)
    contents = [types.Content(**content) for content in plain["contents"]]
    contents[0].parts.append(
        types.Part.from_bytes(data=base64.b64decode(image), mime_type="image/png")
    )
    plain["contents"][0]["parts"].append({"inlineData": {"mimeType": "image/png", "data": image}})
    config = types.GenerateContentConfig(system_instruction=bodies.SYSTEM, tools=plain["tools"])
    assert count(model, {"contents": contents, "config": config}).total == count(model, plain).total


@pytest.mark.slow
def test_cost_is_the_list_price():
    from genai_prices import Usage, calc_price

    for name in ("claude-sonnet-4-5", "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"):
        found = count(name, bodies.anthropic())
        usage = Usage(input_tokens=found.total, output_tokens=500)
        assert found.cost(output_tokens=500) == calc_price(usage, "claude-sonnet-4-5").total_price
        assert Decimal(0) < found.cost() < found.cost(output_tokens=1)
    with pytest.raises(ValueError, match="output_tokens"):
        found.cost(output_tokens=-1)


def test_lua_agrees_with_python():
    cases = [(model, json.dumps(shape(3))) for model in MODELS for shape in SHAPES]
    script = """
        return vim.tbl_map(function(case)
          local tok, body = require("omnitok").from_pretrained(case[1]), vim.json.decode(case[2])
          local count = tok:count_request(case[2])
          local trimmed = tok:trim_request(body, count.total - 1)
          assert(vim.deep_equal(body, vim.json.decode(case[2])))
          assert(vim.deep_equal(trimmed, tok:trim_request(case[2], count.total - 1)))
          return { count, tok:count_request(body).total, trimmed }
        end, ...)"""
    [results] = run_lua(script, cases)
    for (model, body), (found, of_table, trimmed) in zip(cases, results, strict=True):
        expected = count(model, body)
        assert found["total"] == of_table == expected.total
        assert found["parts"] == [part._asdict() for part in expected.parts]
        assert trimmed == omnitok.from_pretrained(model).trim_request(body, expected.total - 1)


def test_lua_takes_a_long_history_and_says_what_it_cannot_count():
    script = """
        local omnitok = require("omnitok")
        local tok, messages = omnitok.from_pretrained("gpt-4o"), {}
        for index = 1, 20000 do messages[index] = { role = "user", content = "Hi" } end
        local function failure(tok, body) return select(2, pcall(tok.count_request, tok, body)) end
        local loop, held = {}, { input = "Hi", previous_response_id = "a" }
        loop.messages = { loop }
        return tok:count_request({ messages = messages }).total,
          tok:count_request(held, { skip_unknown = true }).skipped,
          failure(tok, held), failure(tok, loop), failure(tok, 3),
          failure(tok, { messages = { { role = "user", content = print } } }),
          failure(omnitok.from_pretrained("gpt2"), { input = "Hi" })"""
    total, skipped, *failures = run_lua(script)
    assert (total, skipped) == (3 + 20_000 * 5, ["previous_response_id"])
    words = ["skip_unknown", "contains itself", "table or JSON", "messages[0].content", "template"]
    assert all(word in failure for word, failure in zip(words, failures, strict=True)), failures


def test_the_accuracy_benchmark_scores_a_log(tmp_path):
    body = {"model": "gpt-4o", "messages": [said("user", "Hi")]}
    rows = [{"request": body, "input_tokens": billed} for billed in (8, 8, 8, 10)]
    rows.append({"request": {**body, "previous_response_id": "a"}, "input_tokens": 9})
    (tmp_path / "log").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, "-m", "benchmarks.accuracy", tmp_path / "log", "--worst", "5"]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "| openai-chat | 5 | 20% | 75% | 0.0% | 20.0% |" in output
    assert "line 4: counted 8, billed 10" in output
