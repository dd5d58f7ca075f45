"""Requests to OpenAI, Anthropic and Google. `benchmarks.accuracy` holds the rules to real bills."""

import base64
import copy
import json
import pickle
import subprocess
import sys
from decimal import Decimal

import pytest
import tiktoken

import omnitok
from devkit.built_in import claude_count, gemma
from devkit.fixtures import ROOT
from devkit.neovim import run_lua
from tests.chat import bodies
from tests.chat.bodies import MODELS, SHAPES, asking, image_part, picture
from tests.chat.chats import FUNCTION, QUESTION, TOOLS, said


def count(model, body, **options):
    return omnitok.from_pretrained(model).count_request(body, **options)


def tokens(model, body, kind):
    return sum(part.num_tokens for part in count(model, body).parts if part.kind == kind)


def o200k(text):
    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_goes_with_any_model_and_the_parts_add_up(model, shape):
    body = shape()
    found = count(model, body)
    assert (found.exact, found.skipped) == (False, [])
    assert sum(part.num_tokens for part in found.parts) == found.total
    kinds = "tool system message tool_call tool_result message message overhead"
    assert [part.kind for part in found.parts] == kinds.split()
    assert all(part.num_tokens for part in found.parts[:-1])
    assert count(model, json.dumps(body)) == count(model, json.dumps(body).encode()) == found
    assert count(model, {**body, "temperature": 0.5, "timeout": object()}) == found
    assert body == shape()


@pytest.mark.parametrize("model", MODELS)
def test_one_conversation_costs_the_same_in_another_shape(model):
    same = [bodies.anthropic, *[bodies.responses] * (not model.startswith("gpt"))]
    same += [bodies.gemini] * model.startswith("gemini")
    total = count(model, bodies.chat()).total
    assert {count(model, shape()).total for shape in same} == {total}
    assert omnitok.from_pretrained(model).count_messages(**bodies.chat()) == total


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


def test_openai_bills_tools_as_typescript():
    declarations = """namespace functions {

// Find the next train <today>.
type find_train = (_: {
// Where to go, such as Zürich.
city: string,
// The class of seat
seat?: "first" | "second",
}) => any;

type ping = (_: { hosts?: { port?: number | null }[] }) => any;

} // namespace functions"""
    host = {"properties": {"port": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}
    hosts = {"type": "array", "items": {"$ref": "#/$defs/host"}}
    ping = {"name": "ping", "parameters": {"properties": {"hosts": hosts}, "$defs": {"host": host}}}
    bare = count("gpt-4o", {"messages": QUESTION}).total
    assert bare == 3 + 4 + o200k(QUESTION[0]["content"])
    with_tools = count("gpt-4o", {"messages": QUESTION, "tools": [*TOOLS, ping]}).total
    assert with_tools == bare + 9 + o200k(declarations)


def test_openai_bills_a_schema_less_what_only_the_sampler_needs():
    schema = {"type": "object", "properties": {"required": {"type": "string"}}}
    strict = {**schema, "required": ["required"], "additionalProperties": False}
    body = {
        "input": "Hi",
        "text": {"format": {"type": "json_schema", "name": "a", "schema": strict}},
    }
    shown = "# Response Formats\n\n## a\n\n" + json.dumps(schema, separators=(",", ":"))
    assert tokens("gpt-5", body, "schema") == o200k(shown)


@pytest.mark.slow
@pytest.mark.parametrize(("choice", "documented"), [("auto", 496), ("any", 588)])
def test_claude_bills_tools_as_json_and_a_hidden_prompt(choice, documented):
    model, tools = "claude-sonnet-4-5", bodies.anthropic()["tools"]
    text = claude_count(model, QUESTION[0]["content"])
    assert count(model, {"messages": QUESTION}).total == 7 + text
    function = claude_count(model, f"<function>{json.dumps(FUNCTION, sort_keys=True)}</function>")
    body = {"messages": QUESTION, "tools": tools, "tool_choice": {"type": choice}}
    assert count(model, body).total == 7 + text + documented + function + 1


def test_gemini_bills_a_frame_except_on_vertex():
    body = {"contents": "When is the next train?", "config": {"system_instruction": "Be brief."}}
    text = len(gemma().encode("When is the next train?")) + len(gemma().encode("Be brief."))
    assert count("gemini-2.5-flash", body).total == text + 2
    assert count("vertex_ai/gemini-2.5-flash", body).total == text


@pytest.mark.parametrize("model", MODELS)
def test_what_is_deep_in_a_schema_is_billed(model):
    def total(description):
        inner = {"type": "object", "properties": {"x": {"description": description}}}
        schema = {"properties": {"list": {"type": "array", "items": {"$ref": "#/$defs/inner"}}}}
        tool = {"name": "f", "parameters": {**schema, "$defs": {"inner": inner}}}
        return count(model, {"messages": QUESTION, "tools": [tool]}).total

    assert total("a" + " word" * 50) == total("a") + 50


def test_thinking_is_billed_only_in_the_last_turn():
    body = bodies.anthropic()
    body["messages"][1]["content"].insert(0, {"type": "thinking", "thinking": "word " * 100})
    assert tokens("claude-sonnet-4-5", body, "thinking") < 30
    assert tokens("claude-opus-4-5", body, "thinking") > 100
    del body["messages"][3:]
    assert tokens("claude-sonnet-4-5", body, "thinking") > 100


@pytest.mark.parametrize(
    ("model", "size", "detail", "expected"),
    [
        ("gpt-4o", (1024, 1024), "high", 85 + 4 * 170),
        ("gpt-4o", (2048, 4096), "auto", 85 + 6 * 170),
        ("gpt-4o", (4096, 8192), "low", 85),
        ("gpt-4.1-nano", (1800, 2400), "auto", 1 + 3572),  # 1,452 patches
        ("claude-sonnet-4-5", (1000, 1000), "auto", 3 + 36 * 36),
        ("claude-sonnet-4-5", (4000, 4000), "auto", 3 + 39 * 39),
        ("gemini-2.5-flash", (300, 200), "auto", 258),
        ("gemini-3-flash-preview", (1000, 1000), "auto", 33 * 33),
    ],
)
def test_an_image_is_billed_by_its_size(model, size, detail, expected):
    assert (
        tokens(model, asking("a", image_part(picture(*size), detail=detail)), "image") == expected
    )


@pytest.mark.parametrize(
    ("format", "options"),
    [("PNG", {}), ("GIF", {}), ("WEBP", {}), ("JPEG", {"icc_profile": bytes(100_000)})],
)
def test_an_image_is_sized_from_its_header_alone(format, options):
    whole = picture(1000, 1000, format, **options)
    head = whole[: 140_000 if options else 256].rstrip("=").ljust(1 << 20, "A")
    body = asking("a", image_part(head + "not base64 at all!"))
    assert tokens("claude-sonnet-4-5", body, "image") == 3 + 36 * 36


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-flash"])
def test_a_text_document_is_billed_in_every_shape(model):
    text = "word " * 1000
    data = base64.b64encode(text.encode()).decode()
    for body in [
        asking({"type": "document", "source": {"type": "text", "data": text}}),
        asking({"type": "file", "file": {"file_data": f"data:text/plain;base64,{data}"}}),
        {"contents": {"inline_data": {"mime_type": "text/plain", "data": text.encode()}}},
    ]:
        assert 1000 <= tokens(model, body, "document") < 1050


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
          failure(omnitok.from_pretrained("gpt2"), held)"""
    total, skipped, *failures = run_lua(script)
    assert (total, skipped) == (3 + 20_000 * 5, ["previous_response_id"])
    words = ["skip_unknown", "contains itself", "table or JSON", "messages[0].content", "Python"]
    assert all(word in failure for word, failure in zip(words, failures, strict=True)), failures


def test_the_accuracy_benchmark_scores_a_log(tmp_path):
    body = {"model": "gpt-4o", "messages": [said("user", "Hi")]}
    rows = [{"request": body, "input_tokens": billed} for billed in (8, 8, 8, 10)]
    rows.append({"request": {**body, "previous_response_id": "a"}, "input_tokens": 9})
    (tmp_path / "log").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, "-m", "benchmarks.accuracy", tmp_path / "log", "--worst", "5"]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "| openai-chat | 4 | 75% | 0.0% | 20.0% |" in output
    assert "1 that cannot be counted" in output and "line 4: counted 8, billed 10" in output
