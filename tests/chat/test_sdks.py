"""An SDK's arguments count as the body that the real SDK sends. Nothing leaves the process."""

import collections
import contextlib
import enum
import json
import operator
import sys

import anthropic
import httpx2
import openai
import PIL.Image
import pydantic
import pytest
from google import genai

import omnitok

pytestmark = pytest.mark.slow


class Seat(enum.Enum):
    WINDOW = "window"
    AISLE = "aisle"


class Stop(pydantic.BaseModel):
    station: str = pydantic.Field(description="Where the train stops")
    minutes: int | None = pydantic.Field(default=None, ge=1)


class Trip(pydantic.BaseModel):
    """A planned journey by train."""

    stops: list[Stop] = pydantic.Field(description="Each station where one changes trains")
    seat: Seat


@pydantic.dataclasses.dataclass
class Fare:
    euros: float


def find_train(city: str, first_class: bool = False) -> str:
    """Find the next train.

    Args:
        city: Where the train goes.
        first_class: Whether it must have a first class.
    """
    return city


class Wire:
    """A transport that records each body, and answers 400 or else with `reply`."""

    def __init__(self, reply=None):
        self.bodies, self.reply = [], reply

    def __call__(self, request):
        self.bodies.append(json.loads(request.content))
        return httpx2.Response(200 if self.reply else 400, json=self.reply or {})

    def http(self):
        return httpx2.Client(transport=httpx2.MockTransport(self))

    def client(self, sdk):
        if sdk is genai:
            options = genai.types.HttpOptions(
                base_url="http://mock.invalid", httpx_client=self.http()
            )
            return genai.Client(api_key="none", vertexai=False, http_options=options)
        kind = openai.OpenAI if sdk is openai else anthropic.Anthropic
        return kind(api_key="none", base_url="http://mock.invalid", http_client=self.http())


REFUSED = openai.BadRequestError, anthropic.BadRequestError, genai.errors.ClientError


def check(sdk, method, arguments):
    tok, wire = omnitok.from_pretrained(arguments["model"]), Wire()
    ours = tok.count_request(arguments)
    client = wire.client(sdk)
    with contextlib.suppress(*REFUSED):
        operator.attrgetter(method)(client)(**arguments)
    theirs = tok.count_request(wire.bodies[0])
    assert (ours.total, ours.skipped) == (theirs.total, [])
    assert ours.total > tok.count_request({"input": QUESTION}).total


QUESTION = "Plan a trip to Brest."
ASKED = [{"role": "user", "content": QUESTION}]
TALK = [*ASKED, {"role": "assistant", "content": "When?"}, {"role": "user", "content": "Today."}]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("chat.completions.parse", {"messages": ASKED, "response_format": Trip}),
        ("chat.completions.parse", {"messages": ASKED, "response_format": Fare}),
        (
            "chat.completions.parse",
            {"messages": ASKED, "tools": [openai.pydantic_function_tool(Trip)]},
        ),
        ("chat.completions.create", {"messages": collections.deque(TALK), "tools": openai.omit}),
        ("chat.completions.create", {"messages": dict(enumerate(TALK)).values()}),
        (
            "chat.completions.create",
            {"messages": ASKED, "extra_body": {"tools": [openai.pydantic_function_tool(Stop)]}},
        ),
        ("responses.parse", {"input": QUESTION, "text_format": Trip}),
        ("responses.parse", {"input": TALK, "text_format": Trip, "text": {"verbosity": "low"}}),
        ("responses.parse", {"input": QUESTION, "tools": [openai.pydantic_function_tool(Trip)]}),
        ("responses.create", {"input": QUESTION, "extra_body": {"instructions": "Be brief."}}),
    ],
)
@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5"])
def test_openai(model, method, arguments):
    check(openai, method, {"model": model, **arguments})


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("messages.parse", {"output_format": Trip}),
        ("messages.parse", {"output_format": list[Stop], "output_config": {"effort": "low"}}),
        ("beta.messages.parse", {"output_format": Fare, "betas": ["a-beta"]}),
        ("beta.messages.create", {"tools": [anthropic.beta_tool(find_train)]}),
        ("messages.create", {"messages": collections.deque(TALK), "system": anthropic.omit}),
        ("messages.create", {"extra_body": {"system": "Be brief."}, "timeout": httpx2.Timeout(9)}),
    ],
)
def test_anthropic(method, arguments):
    body = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": ASKED}
    check(anthropic, method, body | arguments)


@pytest.mark.parametrize("as_object", [False, True])
@pytest.mark.parametrize(
    "config",
    [
        {"response_schema": Trip},
        {"response_schema": list[Stop]},
        {"response_schema": Seat},
        {"response_schema": Trip.model_json_schema()},
        {"response_json_schema": Trip.model_json_schema()},
        {"tools": [find_train]},
        {"tools": [find_train, {"function_declarations": [{"name": "stop"}]}]},
        {"system_instruction": ["Be brief.", genai.types.Part(text="Be kind.")]},
        {"http_options": {"extra_body": {"systemInstruction": {"parts": [{"text": "Be brief."}]}}}},
    ],
)
@pytest.mark.parametrize("model", ["gemini-2.5-flash", "gemini-3.5-flash"])
def test_googles_config(model, config, as_object):
    # A schema is free on some models, so the conversation has more than the question.
    contents = [QUESTION, "Be quick."]
    config = genai.types.GenerateContentConfig(**config) if as_object else config
    check(
        genai, "models.generate_content", {"model": model, "contents": contents, "config": config}
    )


@pytest.mark.parametrize(
    "contents",
    [
        [QUESTION, PIL.Image.new("RGB", (1200, 500))],
        PIL.Image.new("L", (20, 20)),
        [[QUESTION, "Today."], genai.types.ModelContent("When?"), genai.types.Part(text="Now.")],
    ],
)
def test_googles_contents(contents):
    check(genai, "models.generate_content", {"model": "gemini-2.5-flash", "contents": contents})


def test_a_parsed_reply_can_join_the_history():
    said = {"role": "assistant", "content": '{"euros": 9}'}
    choice = {"index": 0, "finish_reason": "stop", "message": said}
    client = Wire({"id": "1", "choices": [choice]}).client(openai)
    reply = client.chat.completions.parse(model="gpt-4o", messages=ASKED, response_format=Fare)
    assert reply.choices[0].message.parsed == Fare(9)
    tok = omnitok.from_pretrained("gpt-4o")
    assert tok.count_messages([*ASKED, reply.choices[0].message]) == tok.count_messages(
        [*ASKED, said]
    )


def test_trimming_gives_back_the_callers_own_objects():
    tok = omnitok.from_pretrained("gpt-4o")
    body = {"messages": collections.deque(TALK[:2] * 50 + ASKED), "response_format": Trip}
    trimmed = tok.trim_request(body, 300)
    assert trimmed["response_format"] is Trip
    assert tok.count_request(trimmed).total <= 300 < tok.count_request(body).total


def test_an_iterator_is_refused_and_not_used_up():
    messages = iter(TALK)
    with pytest.raises(TypeError, match="messages"):
        omnitok.from_pretrained("gpt-4o").count_request({"messages": messages})
    assert list(messages) == TALK


def test_a_class_without_its_sdk_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(omnitok.UnsupportedError, match=r"output_format.*anthropic"):
        omnitok.from_pretrained("gpt-4o").count_request({"messages": ASKED, "output_format": Trip})
