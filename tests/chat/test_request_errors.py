"""Nothing in a request is dropped silently, and what is wrong with one is named by its path."""

import re

import pytest

import omnitok
from tests.chat.bodies import MODELS, asking, image_part, picture
from tests.chat.chats import QUESTION, said


@pytest.fixture
def tok():
    return omnitok.from_pretrained("gpt-4o")


def with_schema(schema):
    return {"messages": QUESTION, "tools": [{"name": "f", "input_schema": schema}]}


def nested(depth, wrap=lambda inner: {"properties": {"a": inner}}):
    value = {}
    for _ in range(depth):
        value = wrap(value)
    return value


PART = "messages[0].content[1]"
PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "hologram"}]}


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (asking("a", {"type": "hologram"}), PART),
        (asking("a", {"type": "image_url", "image_url": {"url": "https://example.com/a"}}), PART),
        (asking("a", {"type": "image", "source": {"type": "file", "file_id": "a"}}), PART),
        (asking("a", {"type": "file", "file": {"file_id": "a"}}), PART),
        (asking("a", {"type": "document", "source": PDF}), PART),
        (asking("a", {"type": "input_audio", "input_audio": {"data": "AAAA"}}), PART),
        (asking("a", RESULT), f"{PART}.content[0]"),
        (asking("a", tools=[{"type": "web_search_20250305", "name": "search"}]), "tools[0]"),
        ({"messages": [*QUESTION, {"role": "assistant", "text": "a"}]}, "messages[1].text"),
        ({"input": "a", "previous_response_id": "b"}, "previous_response_id"),
        (asking("a", input="b"), "input"),
        (asking("a", contents="b"), "contents"),
        ({"contents": "a", "input": "b"}, "input"),
        ({"input": [*QUESTION, {"type": "item_reference", "id": "b"}]}, "input[1]"),
        ({"contents": [{"parts": ["a", {"fileData": {"fileUri": "b"}}]}]}, "contents[0].parts[1]"),
        ({"contents": "a", "tools": [{"googleSearch": {}}]}, "tools[0].googleSearch"),
        ({"contents": "a", "config": {"cached_content": "b"}}, "config.cached_content"),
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


LOOP = {"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}}
CALL = {"type": "tool_use", "name": "f", "input": {"when": {1}}}


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ('{"messages": [{"role": "user", "content": tru}]}', ValueError, "messages[0].content is"),
        ("", ValueError, "not valid JSON"),
        ("[1]", TypeError, "the request must be an object"),
        (None, TypeError, "the request must be an object"),
        ({"model": "gpt-4o"}, ValueError, 'needs "messages"'),
        ({"messages": []}, ValueError, "empty"),
        ({"messages": "a"}, TypeError, "messages must be a list"),
        ({"messages": [said("user", 3)]}, TypeError, "messages[0].content must be"),
        ({"messages": [said(3, "a")]}, TypeError, "messages[0].role must be a string"),
        (asking("a", {"type": "text", "text": ["a"]}), TypeError, f"{PART}.text must be"),
        (asking("a", CALL), TypeError, f"{PART}.input.when must be JSON data"),
        (asking("a", tools={}), TypeError, "tools must be a list"),
        (
            asking("a", tools=[{"type": "function", "function": {}}]),
            ValueError,
            "tools[0].function",
        ),
        (asking("a", image_part("AAAA")), ValueError, f"{PART} is a broken image"),
        (asking("a", image_part(picture(9, 9)[:16])), ValueError, f"{PART} is a broken image"),
        (asking("a", image_part("@#!")), ValueError, f"{PART} is a broken image"),
        (with_schema(LOOP), ValueError, "tools[0].input_schema.$defs.a.$ref loops"),
        (with_schema({"$ref": "#"}), ValueError, "tools[0].input_schema.$ref loops"),
        (with_schema(nested(100)), omnitok.LimitError, "tools[0].input_schema.properties.a."),
        ('{"input":' + "[" * 100_000, omnitok.LimitError, "input[0][0]"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_wrong_body_is_an_error_that_names_the_path(tok, smol, body, error, words):
    for tokenizer in (tok, smol):
        with pytest.raises(error, match=re.escape(words)):
            tokenizer.count_request(body, skip_unknown=True)


@pytest.mark.parametrize("model", MODELS)
def test_a_schema_may_hold_itself(model):
    tree = {"properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}
    assert omnitok.from_pretrained(model).count_request(with_schema(tree)).total < 700


@pytest.mark.slow
def test_a_small_body_cannot_unfold_into_a_huge_one(tok):
    def twice(index):
        return {"properties": {key: {"$ref": f"#/$defs/{index + 1}"} for key in "ab"}}

    bomb = {"$ref": "#/$defs/0", "$defs": {str(index): twice(index) for index in range(60)}}
    with pytest.raises(omnitok.LimitError, match=r"tools\[0\].input_schema is over 16 MiB"):
        tok.count_request(with_schema(bomb))
    with pytest.raises(omnitok.LimitError, match="values"):
        tok.count_request(with_schema(nested(60, lambda inner: [inner, inner])))
    repeated = nested(40, lambda inner: {"type": ["object"] * 2, "properties": {"a": inner}})
    assert tok.count_request(with_schema(repeated)).total < 300
    wrapped = nested(22, lambda inner: {"allOf": [{"properties": {"a": inner}}]})
    assert tok.count_request(with_schema(wrapped)).total < 300


def test_json_is_read_as_people_save_it(tok):
    total = tok.count_request(asking("a\ufffd")).total
    for body in [
        '\ufeff{"messages": [{"role": "user", "content": "a\\ud83d"}]}\r\n',
        b'{"messages": [{"role": "user", "content": "a\xff"}]}',
        asking("a\ud83d"),
    ]:
        assert tok.count_request(body).total == total
        assert tok.count_request(tok.trim_request(body, 100)).total == total


def test_a_model_or_a_backend_without_requests_says_so():
    with pytest.raises(omnitok.UnsupportedError, match="native backend"):
        omnitok.from_pretrained("gpt-4o", backend="tiktoken").count_request(asking("a"))
    with pytest.raises(omnitok.UnsupportedError, match="no chat template"):
        omnitok.from_pretrained("gpt2").count_request(asking("a"))
