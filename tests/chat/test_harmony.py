"""The built-in gpt-oss writes its chats as `openai-harmony` does."""

import datetime
import json
import random

import pytest
from openai_harmony import (
    Author,
    Conversation,
    DeveloperContent,
    Message,
    Role,
    SystemContent,
    ToolDescription,
    load_harmony_encoding,
)

import omnitok
from devkit import fixtures
from tests.chat.chats import FUNCTION, QUESTION, TOOLS, call, said


@pytest.fixture(scope="module")
def reference():
    with pytest.MonkeyPatch.context() as patch:
        # With a folder of rank files it never dials out.
        patch.setenv("TIKTOKEN_ENCODINGS_BASE", str(fixtures.rank_file("o200k_base").parent))
        return load_harmony_encoding("HarmonyGptOss")


@pytest.fixture(scope="module")
def tok():
    return omnitok.from_pretrained("gpt-oss-20b")


def opening(instructions, functions):
    system = SystemContent.new().with_conversation_start_date(datetime.date.today().isoformat())
    tools = [ToolDescription.new(**function) for function in functions]
    developer = DeveloperContent.new().with_instructions(instructions).with_function_tools(tools)
    return [spoken(Role.SYSTEM, system), spoken(Role.DEVELOPER, developer)]


def spoken(role, content, channel=None):
    return Message.from_role_and_content(role, content).with_channel(channel)


def test_a_conversation_has_the_ids_of_the_reference(tok, reference):
    arguments, question = json.dumps({"city": "Bern"}), "Next <|end|> train?"
    messages = [
        said("system", "Be brief."),
        said("user", question),
        said("assistant", "Looking.", reasoning="A tool.", tool_calls=[call(city="Bern")]),
        said("tool", "9:04", tool_call_id=call()["id"]),
    ]
    result = Message.from_author_and_content(Author.new(Role.TOOL, "functions.find_train"), "9:04")
    calling = spoken(Role.ASSISTANT, arguments, "commentary").with_content_type("json")
    theirs = [
        *opening("Be brief.", [FUNCTION]),
        spoken(Role.USER, question),
        spoken(Role.ASSISTANT, "A tool.", "analysis"),
        spoken(Role.ASSISTANT, "Looking.", "commentary"),
        calling.with_recipient("functions.find_train"),
        result.with_channel("commentary").with_recipient("assistant"),
    ]

    def expected():
        conversation = Conversation.from_messages(theirs)
        return reference.render_conversation_for_completion(conversation, Role.ASSISTANT)

    options = {"tools": TOOLS, "tokenize": True, "add_generation_prompt": True}
    assert tok.apply_chat_template(messages, **options) == expected()
    messages += [said("assistant", "At 9:04."), said("user", "Thanks!")]
    theirs += [spoken(Role.ASSISTANT, "At 9:04.", "final"), spoken(Role.USER, "Thanks!")]
    assert tok.apply_chat_template(messages, **options) == expected()
    count = tok.count_request({"messages": messages, "tools": TOOLS})
    assert (count.total, count.exact) == (len(expected()), True)


def any_schema(rng, depth):
    kinds = ["string", "integer", "number", "boolean", "null", ["string", "integer"], None]
    kind = rng.choice(kinds + ["object", "object", "array"] * bool(depth))
    schema = {"type": kind} if kind else {}
    notes = {"description": rng.choice(["A b.", "C\nd"]), "title": "T", "examples": ["e", 1]}
    notes |= {"default": rng.choice(["x", 2, None, [1]]), "enum": ["x", "y"], "nullable": True}
    schema |= {key: value for key, value in notes.items() if rng.random() < 0.3}
    if kind == "object":
        schema |= {"properties": {key: any_schema(rng, depth - 1) for key in "ba"}}
        schema |= {"required": ["a"]}
    elif depth and rng.random() < 0.5:
        inner = [any_schema(rng, depth - 1) for _ in range(2)]
        schema |= {"items": inner[0]} if kind == "array" else {"oneOf": inner}
    return schema


def test_any_schema_is_declared_as_by_the_reference(tok, reference):
    rng = random.Random(0)
    for _ in range(200):
        functions = [{"name": "f", "description": "One.\nTwo.", "parameters": any_schema(rng, 3)}]
        functions.append({"name": "g", "description": ""})
        theirs = [*opening("Hi", functions), spoken(Role.USER, QUESTION[0]["content"])]
        ids = reference.render_conversation(Conversation.from_messages(theirs))
        messages = [said("developer", "Hi"), *QUESTION]
        assert tok.apply_chat_template(messages, tools=functions) == tok.decode(ids)
