"""Every key and every type that the current SDKs can send is counted, free, or refused on purpose.

When an SDK gains one, a test here fails. Find out whether the provider bills it, and then read it
or list it in `rust/core/src/request/read`.
"""

import collections.abc
import importlib
import re
import types
import typing

import pytest
import typing_extensions

import omnitok

pytestmark = pytest.mark.slow

USER = {"role": "user", "content": "a"}
UNIONS = (typing.Union, types.UnionType)


def sdk_type(path):
    module, name = path.split(":")
    return getattr(importlib.import_module(module), name)


def bare(hint):
    """The type without the wrappers that say how to treat a field."""
    while typing.get_origin(hint) in (typing.Annotated, typing.Required, typing.NotRequired):
        hint = typing.get_args(hint)[0]
    return hint


def members(hint):
    """The `TypedDict`s that a type stands for, through unions and lists."""
    if typing_extensions.is_typeddict(hint := bare(hint)):
        return [hint]
    return [member for inner in typing.get_args(hint) for member in members(inner)]


def sample(hint):
    """A value of this type. An object has only its `type` and the fields that it requires."""
    origin, arguments = typing.get_origin(hint := bare(hint)), typing.get_args(hint)
    if origin is typing.Literal:
        return arguments[0]
    if origin in UNIONS:
        return sample(arguments[0])
    if typing_extensions.is_typeddict(hint):
        return {
            key: sample(field)
            for key, field in fields(hint).items()
            if key == "type" or typing.get_origin(field) is typing.Required
        }
    if isinstance(origin, type):
        return {} if issubclass(origin, collections.abc.Mapping) else []
    return {bool: False, int: 1, float: 1.0, object: {}}.get(hint, "a")


def fields(typed_dict):
    return typing.get_type_hints(typed_dict, include_extras=True)


def refusal(model, body):
    """The message of the refusal. A value that is read and found wrong is not refused."""
    try:
        omnitok.from_pretrained(model).count_request(body)
    except omnitok.UnsupportedError as error:
        return str(error)
    except (ValueError, TypeError):
        pass
    return ""


def unknown_keys(model, typed_dict, place):
    base = sample(typed_dict)
    for key, hint in fields(typed_dict).items():
        value = sample(hint)
        body = place({**base, key: "a" if value in ({}, []) else value})
        if "an unknown key" in refusal(model, body):
            yield f"{typed_dict.__name__}.{key}"


def in_message(part):
    return {"messages": [{"role": "user", "content": [part]}]}


def as_tool(tool):
    return {"messages": [USER], "tools": [tool]}


GPT, CLAUDE, GEMINI = "gpt-5", "claude-opus-4-8", "gemini-2.5-flash"
CHAT, RESPONSES = "openai.types.chat", "openai.types.responses"
BETA, GOOGLE = "anthropic.types.beta", "google.genai.types"

#: An SDK's type, a model, where a value of that type goes in a body, and a pattern for the values
#: of `type` that are refused because they run on the provider's side or have no known price.
PLACES = [
    (f"{CHAT}:CompletionCreateParams", GPT, lambda it: {**it, "messages": [USER]}, ""),
    (f"{CHAT}:ChatCompletionMessageParam", GPT, lambda it: {"messages": [it]}, ""),
    (f"{CHAT}:ChatCompletionContentPartParam", GPT, in_message, ""),
    (f"{CHAT}:ChatCompletionToolUnionParam", GPT, as_tool, ""),
    (f"{RESPONSES}:ResponseCreateParams", GPT, lambda it: {**it, "input": "a"}, ""),
    (f"{RESPONSES}:InputTokenCountParams", GPT, lambda it: {**it, "input": "a"}, ""),
    (f"{RESPONSES}:ResponseInputContentParam", GPT, in_message, ".*_reference"),
    (
        f"{RESPONSES}:ResponseInputItemParam",
        GPT,
        lambda it: {"input": [it]},
        "(clock|code_interpreter|file_search|image_generation|mcp|program|web_search).*"
        "|item_reference|compaction_trigger|video_.*",
    ),
    (
        f"{RESPONSES}:ToolParam",
        GPT,
        as_tool,
        "(clock|code_interpreter|file_search|image_generation|mcp|program|web_search).*"
        "|tool_search|video_read|computer|local_shell|shell",
    ),
    ("openai.types:EmbeddingCreateParams", GPT, dict, ""),
    (f"{BETA}:MessageCreateParams", CLAUDE, lambda it: {**it, "messages": [USER]}, ""),
    (f"{BETA}:MessageCountTokensParams", CLAUDE, lambda it: {**it, "messages": [USER]}, ""),
    (f"{BETA}:BetaMessageParam", CLAUDE, lambda it: {"messages": [it]}, ""),
    (
        f"{BETA}:BetaContentBlockParam",
        CLAUDE,
        in_message,
        ".+_tool_(use|result)|mcp_tool_listing|container_upload",
    ),
    (
        f"{BETA}:BetaToolUnionParam",
        CLAUDE,
        as_tool,
        "(advisor|code_execution|mcp|tool_search|wait|web)_.*",
    ),
    (f"{GOOGLE}:GenerateContentConfigDict", GEMINI, lambda it: {"contents": "a", "config": it}, ""),
    (
        f"{GOOGLE}:GenerationConfigDict",
        GEMINI,
        lambda it: {"contents": "a", "generation_config": it},
        "",
    ),
    (
        f"{GOOGLE}:HttpOptionsDict",
        GEMINI,
        lambda it: {"contents": "a", "config": {"http_options": it}},
        "",
    ),
    (f"{GOOGLE}:PartDict", GEMINI, lambda it: {"contents": [{"parts": [it]}]}, ""),
    (
        f"{GOOGLE}:FunctionDeclarationDict",
        GEMINI,
        lambda it: {"contents": "a", "tools": [{"function_declarations": [{"name": "f", **it}]}]},
        "",
    ),
]


@pytest.mark.parametrize(
    ("path", "model", "place", "refused"), PLACES, ids=[row[0].split(":")[1] for row in PLACES]
)
def test_every_key_and_type_of_an_sdk_is_known(path, model, place, refused):
    typed_dicts = members(sdk_type(path))
    assert typed_dicts
    unknown = [key for member in typed_dicts for key in unknown_keys(model, member, place)]
    for member in typed_dicts:
        kind = re.search(r'of type "(.*?)"', refusal(model, place(sample(member))))
        if kind and not re.fullmatch(refused, kind[1]):
            unknown.append(kind[1])
    assert unknown == []


def test_a_key_that_an_sdk_gains_is_noticed():
    class Gained(typing.TypedDict):
        preamble: str

    found = unknown_keys(GPT, Gained, lambda it: {**it, "messages": [USER]})
    assert list(found) == ["Gained.preamble"]
