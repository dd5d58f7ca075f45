"""A server counts a request itself. These are stand-ins that record what they are sent."""

import json

import pytest

import omnitok
from devkit import stand_ins
from omnitok import loading
from omnitok._remote.requests import GENERATION_SETTINGS
from tests.chat import bodies
from tests.chat.bodies import SHAPES, asking
from tests.chat.chats import QUESTION, said

#: Each service's model, route and own shape.
SERVICES = {
    "anthropic": ("claude-sonnet-5", "/v1/messages/count_tokens", bodies.anthropic),
    "openai": ("gpt-5", "/v1/responses/input_tokens", bodies.responses),
    "gemini": ("gemini-2.5-pro", "/v1beta/models/gemini-2.5-pro:countTokens", bodies.gemini),
    "vllm": ("claude-sonnet-5", "/tokenize", bodies.chat),
}


@pytest.fixture(params=SERVICES)
def service(request, monkeypatch):
    """A server that counts by omnitok's own rules, and adds 1,000."""
    monkeypatch.setattr(loading, "_loaded", {})  # A port may come round again.
    model, path, shape = SERVICES[request.param]
    local = omnitok.from_pretrained(model)

    def answer(asked, body):
        body = body.get("generateContentRequest", body)
        total = 1000 + local.count_request(body, skip_unknown=True).total
        return 200 if asked == path else 404, dict.fromkeys(
            ["input_tokens", "totalTokens", "count"], total
        )

    with stand_ins.serving(answer) as server:
        server.tok = omnitok.from_pretrained(model, server=request.param, base_url=server.url)
        server.local, server.shape = local, shape
        yield server


def sent(service):
    body = service.requests[-1].body
    return body.get("generateContentRequest", body)


def test_a_body_goes_as_it_is_less_its_settings(service):
    body = service.shape()
    found = service.tok.count_request({**body, "model": "other", "max_tokens": 5, "stream": True})
    assert (found.total, found.exact) == (1000 + service.local.count_request(body).total, True)
    assert sum(part.num_tokens for part in found.parts) == found.total
    assert found.parts[:-1] == service.local.count_request(body).parts[:-1]
    assert sent(service).pop("model").endswith(service.tok.name)
    sent(service).pop("add_generation_prompt", None)
    assert sent(service) == body


@pytest.mark.parametrize("shape", SHAPES)
def test_another_shape_is_converted_with_nothing_lost(service, shape):
    found = service.tok.count_request(shape())
    assert found.exact and SHAPES[service.shape] in sent(service)
    text = json.dumps(sent(service), ensure_ascii=False)
    for words in (bodies.SYSTEM, bodies.QUESTION, bodies.RESULT, bodies.ANSWER, bodies.DESCRIPTION):
        assert words in text
    if shape is not bodies.gemini:  # Its results are objects, which cost a little more as text.
        assert found.total == service.tok.count_request(service.shape()).total


def test_messages_are_counted_and_a_history_is_trimmed(service):
    tok = service.tok
    assert tok.count_messages(**bodies.chat()) == tok.count_request(bodies.chat()).total
    budget = tok.count_request(service.shape(30)).total
    del service.requests[:]
    history = tok.trim_request(service.shape(100), budget, keep="end")[SHAPES[service.shape]]
    assert len(history) == len(service.shape(30)[SHAPES[service.shape]])
    assert len(service.requests) <= 5


@pytest.mark.parametrize("service", ["anthropic"], indirect=True)
def test_only_the_services_own_shape_can_carry_what_we_cannot_count(service):
    source = {"type": "url", "url": "https://example.com/a.png"}
    assert service.tok.count_request(asking({"type": "image", "source": source})).exact
    assert sent(service)["messages"][0]["content"][0]["source"] == source

    body = asking("a", {"type": "image_url", "image_url": {"url": source["url"]}})
    with pytest.raises(omnitok.UnsupportedError, match=r"messages\[0\].content\[1\]"):
        service.tok.count_request(body)
    assert not service.tok.count_request(body, skip_unknown=True).exact

    service.tok.count_messages([said("system", "Be brief."), *QUESTION])
    assert sent(service)["system"] == [{"type": "text", "text": "Be brief."}]


@pytest.mark.parametrize("service", ["gemini"], indirect=True)
def test_the_config_of_googles_sdk_is_spread_out(service):
    config = {"system_instruction": "Be brief.", "temperature": 0, "media_resolution": "LOW"}
    service.tok.count_request({"contents": bodies.gemini()["contents"], "config": config})
    assert sent(service)["systemInstruction"] == {"parts": [{"text": "Be brief."}]}
    assert sent(service)["generationConfig"] == {"mediaResolution": "LOW"}
    assert "config" not in sent(service)


@pytest.mark.parametrize(
    ("service", "fields"),
    [
        ("openai", {"prompt": {"id": "p"}, "personality": "friendly"}),
        ("anthropic", {"container": "c", "speed": "fast", "cache_control": {"type": "ephemeral"}}),
        ("gemini", {"cachedContent": "c", "generationConfig": {"thinkingConfig": {"a": 1}}}),
        ("vllm", {"documents": [{"text": "Tides."}], "chat_template": "{{ 1 }}"}),
    ],
    indirect=["service"],
)
def test_whatever_may_be_in_the_prompt_is_sent(service, fields):
    assert service.tok.count_request({**service.shape(), **fields}).exact
    assert sent(service).items() >= fields.items()
    if "documents" in fields:
        assert sent(service)["chat_template_kwargs"] == {"documents": fields["documents"]}


@pytest.mark.parametrize("service", ["anthropic"], indirect=True)
@pytest.mark.parametrize(
    "fields", [{"betas": ["a", "b"]}, {"extra_headers": {"Anthropic-Beta": "a,b", "x-key": "k"}}]
)
def test_betas_go_as_a_header(service, fields):
    service.tok.count_request({**service.shape(), **fields})
    headers = service.requests[-1].headers
    assert (headers["anthropic-beta"], "x-key" in headers) == ("a,b", False)
    assert sent(service).keys().isdisjoint(fields)


@pytest.mark.parametrize("service", ["anthropic", "openai", "gemini"], indirect=True)
@pytest.mark.parametrize("key", ["documents", "next_year"])
def test_what_a_server_has_no_place_for_is_refused_or_listed(service, key):
    for shape in (bodies.chat, service.shape):
        body = {**shape(), key: [{"text": "Tides."}]}
        with pytest.raises(omnitok.UnsupportedError, match=key):
            service.tok.count_request(body)
        found = service.tok.count_request(body, skip_unknown=True)
        assert (found.skipped, found.exact, key in sent(service)) == ([key], False, False)


@pytest.mark.parametrize("service", ["gemini"], indirect=True)
def test_a_converted_body_keeps_its_resolution_beside_its_schema(service):
    config = {"media_resolution": "LOW", "response_schema": {"type": "STRING"}}
    service.tok.count_request({"contents": "Hello", "config": config})
    generation = sent(service)["generationConfig"]
    assert generation.keys() == {"mediaResolution", "responseMimeType", "responseJsonSchema"}


@pytest.mark.slow
def test_each_argument_of_an_sdk_is_taken_by_the_counting_route_or_is_known_here():
    from anthropic.types.beta import message_count_tokens_params, message_create_params
    from openai.types.responses import input_token_count_params, response_create_params

    for creating, counting, left_to_the_server in [
        (
            message_create_params.MessageCreateParamsBase,
            message_count_tokens_params.MessageCountTokensParams,
            {"container", "thread"},
        ),
        (
            response_create_params.ResponseCreateParamsBase,
            input_token_count_params.InputTokenCountParams,
            {"context_management", "image", "prompt"},
        ),
    ]:
        taken = counting.__annotations__.keys()
        assert taken & GENERATION_SETTINGS == {"model"}
        assert creating.__annotations__.keys() - taken - GENERATION_SETTINGS == left_to_the_server


def test_a_bad_answer_and_a_server_with_no_such_route_are_errors(monkeypatch):
    monkeypatch.setattr(loading, "_loaded", {})
    with stand_ins.serving(lambda *_: (200, {"input_tokens": "many"})) as server:
        with pytest.raises(omnitok.RemoteError, match="many"):
            omnitok.from_pretrained("a", server="openai", base_url=server.url).count_messages(
                QUESTION
            )
        with pytest.raises(omnitok.UnsupportedError, match="tgi"):
            omnitok.from_pretrained("a", server="tgi", base_url=server.url).count_messages(QUESTION)
