"""LangChain's messages and tools count as the body that its real chat models send."""

import contextlib

import anthropic
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core import messages as lc
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

import omnitok
from tests.chat.test_sdks import REFUSED, Trip, Wire, find_train

CALL = {"name": "find_train", "args": {"city": "Brest é"}, "id": "call_1"}
USE = {"type": "tool_use", "name": "find_train", "input": CALL["args"], "id": "call_1"}
HISTORY = [
    lc.SystemMessage("You plan journeys."),
    lc.HumanMessage([{"type": "text", "text": "To Brest"}, {"type": "text", "text": "today"}]),
    lc.AIMessage("", tool_calls=[CALL]),
    lc.ToolMessage("At 9:04.", tool_call_id="call_1", name="find_train"),
    lc.AIMessage([{"type": "text", "text": "Again."}, USE], tool_calls=[CALL]),
    lc.ToolMessage([{"type": "text", "text": "At 9:34."}], tool_call_id="call_1"),
    lc.AIMessage("It leaves at 9:04."),
    lc.HumanMessage("Thanks."),
]


def chat_model(name, wire):
    if name.startswith("gpt"):
        return ChatOpenAI(
            model=name, api_key="none", base_url="http://mock.invalid", http_client=wire.http()
        )
    model = ChatAnthropic(model=name, max_tokens=99, api_key="none", base_url="http://mock.invalid")
    model.__dict__["_client"] = wire.client(anthropic)  # It has no option for a transport.
    return model


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-5", "claude-sonnet-5"])
@pytest.mark.parametrize(
    "tools", [[], [tool(find_train, parse_docstring=True)], [find_train, Trip]], ids=len
)
def test_messages_and_tools_count_as_what_is_sent(name, tools):
    tok, wire = omnitok.from_pretrained(name), Wire()
    model = chat_model(name, wire)
    with contextlib.suppress(*REFUSED):
        (model.bind_tools(tools) if tools else model).invoke(HISTORY)
    total = tok.count_request(wire.bodies[0]).total
    assert tok.count_messages(HISTORY, tools=tools) == total
    assert tok.count_request({"messages": HISTORY, "tools": tools}).total == total


def test_results_in_a_human_message_are_all_counted():
    results = [{"type": "tool_result", "tool_use_id": "call_1", "content": "At 9:04."}] * 2
    plain = [{"role": "assistant", "content": [USE]}, {"role": "user", "content": results}]
    tok = omnitok.from_pretrained("claude-sonnet-5")
    assert tok.count_messages([plain[0], lc.HumanMessage(results)]) == tok.count_messages(plain)


def test_a_prompts_value_is_its_messages():
    value = ChatPromptTemplate([("system", "Be brief."), ("user", "{q}")]).invoke({"q": "Tide?"})
    tok = omnitok.from_pretrained("gpt-4o")
    assert tok.count_request({"messages": value}).total == tok.count_messages(value.to_messages())


def test_count_messages_is_a_token_counter():
    tok = omnitok.from_pretrained("gpt-4o")
    options = {"include_system": True, "start_on": "human", "token_counter": tok.count_messages}
    assert lc.trim_messages(HISTORY, max_tokens=30, **options) == [HISTORY[0], HISTORY[-1]]
