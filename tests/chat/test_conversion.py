"""Messages are converted for an open model as a server would, on llama.cpp's real templates."""

import json

import pytest

import omnitok
from devkit import models
from devkit.neovim import run_lua
from tests.chat import bodies
from tests.chat.bodies import SHAPES, asking, image_part, picture
from tests.chat.chats import QUESTION, TOOLS, call, said


def parts(text):
    return [{"type": "text", "text": text}]


def conversation(system="Tides.", user="Brest?", reply="", arguments=None, result="4 m"):
    function = {"name": "find_train", "arguments": arguments or {"port": "Brest"}}
    return [
        said("system", system),
        said("user", user),
        said("assistant", reply, tool_calls=[{**call(), "function": function}]),
        said("tool", result, tool_call_id=call()["id"], name="find_train"),
    ]


@pytest.mark.slow
def test_every_template_reads_openais_messages_as_it_reads_its_own(smol):
    variants = [
        {"arguments": '{"port": "Brest"}'},
        {"arguments": '{"port":"Brest"}'},
        {"reply": None},
        {"system": parts("Tides."), "user": parts("Brest?"), "result": parts("4 m")},
    ]
    rendered = 0
    for path in sorted(models.chat_templates().glob("*.jinja")):
        options = {"tools": TOOLS, "chat_template": path.read_text()}
        try:
            expected = smol.apply_chat_template(conversation(), **options)
        except (ValueError, omnitok.FormatError):
            continue
        rendered += 1
        assert "Brest?" in expected, path.name
        assert '\\"port\\"' not in expected and "{'port'" not in expected, path.name
        for variant in variants:
            found = smol.apply_chat_template(conversation(**variant), **options)
            assert found == expected, (path.name, variant)
        two = conversation(system=parts("a") + parts("b"), result=parts("c") + parts("d"))
        assert "'type': 'text'" not in smol.apply_chat_template(two, **options), path.name
    # The rest have no role for a system prompt or a result, or need variables of their own.
    assert rendered >= 60


@pytest.mark.parametrize("result", [{"height": 4}, [{"height": 4}], 4])
def test_a_result_may_be_data(smol, result):
    messages, source = conversation(result=result), "{{ messages[-1].content|tojson }}"
    assert smol.apply_chat_template(messages, chat_template=source) == json.dumps(result)
    tok = omnitok.from_pretrained("gpt-4o")
    as_text = conversation(result=json.dumps(result, separators=(",", ":")))
    assert tok.count_messages(messages) == tok.count_messages(as_text)


@pytest.mark.parametrize("backend", ["native", "tiktoken", "open"])
def test_the_words_of_other_apis_are_not_dropped(qwen, backend):
    tok = qwen if backend == "open" else omnitok.from_pretrained("gpt-4o", backend=backend)
    text = "word " * 1100
    gemini = [{"role": "user", "parts": [{"text": text}]}]
    assert tok.count_messages(gemini) == tok.count_messages([said("user", text)])

    schema = {"properties": {f"p{n}": {"type": "string", "description": "a b"} for n in range(50)}}
    tool = {"name": "f", "description": "d"}
    theirs = [{"type": "function", "function": {**tool, "parameters": schema}}]
    total = tok.count_messages(QUESTION, tools=[{**tool, "input_schema": schema}])
    assert total == tok.count_messages(QUESTION, tools=theirs) > 400


@pytest.mark.parametrize(
    "name", ["max_length", "return_assistant_tokens_mask", "add_generation_promt", "system"]
)
def test_an_option_that_the_template_never_reads_is_a_warning(qwen, name):
    for method in (qwen.apply_chat_template, qwen.count_messages):
        with pytest.warns(UserWarning, match=f"never reads '{name}'") as caught:
            method(QUESTION, enable_thinking=False, **{name: 8})
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_request_of_any_shape_is_counted_through_the_template(qwen, shape):
    chat = bodies.chat()
    if shape is bodies.gemini:
        chat["messages"][3]["content"] = json.dumps({"content": bodies.RESULT}, ensure_ascii=False)
    prompt = qwen.apply_chat_template(**chat, add_generation_prompt=True, tokenize=True)
    found = qwen.count_request(shape())
    assert (found.total, found.exact) == (len(prompt), True)
    assert sum(part.num_tokens for part in found.parts) == found.total
    assert all(part.num_tokens for part in found.parts)


def test_a_body_passes_the_template_its_options(qwen, smol):
    body = {"messages": QUESTION, "chat_template_kwargs": {"enable_thinking": False}}
    total = qwen.count_messages(QUESTION, enable_thinking=False)
    assert qwen.count_request(body).total == total > qwen.count_messages(QUESTION)
    assert smol.count_request(body).total == smol.count_messages(QUESTION)


def test_an_image_is_not_counted_for_an_open_model(smol):
    body = asking("Hi", image_part(picture(9, 9)))
    with pytest.raises(omnitok.UnsupportedError, match=r"messages\[0\].content\[1\] is an image"):
        smol.count_request(body)
    assert (
        smol.count_request(body, skip_unknown=True).total == smol.count_request(asking("Hi")).total
    )


def test_an_unknown_key_is_refused_unless_the_template_reads_it(smol_with):
    tok = omnitok.from_pretrained(smol_with(chat_template="{{ messages[0].plan }}"))
    assert tok.count_request({"messages": [said("user", "", plan="a b c")]}).total == 3
    with pytest.raises(omnitok.UnsupportedError, match=r"messages\[0\].notes is an unknown key"):
        tok.count_request({"messages": [said("user", "", notes="a b c")]})


def test_lua_counts_and_trims_as_python_does(qwen):
    cases = [(name, json.dumps(shape(3))) for name in (qwen.name, "gpt-oss") for shape in SHAPES]
    script = """
        return vim.tbl_map(function(case)
          local tok = require("omnitok").from_pretrained(case[1])
          local count = tok:count_request(case[2])
          return { count, tok:trim_request(case[2], count.total - 1) }
        end, ...)"""
    for (name, body), (found, trimmed) in zip(cases, *run_lua(script, cases), strict=True):
        tok = omnitok.from_pretrained(name)
        expected = tok.count_request(body)
        assert (found["total"], found["exact"]) == (expected.total, True)
        assert found["parts"] == [part._asdict() for part in expected.parts]
        assert trimmed == tok.trim_request(body, expected.total - 1)
