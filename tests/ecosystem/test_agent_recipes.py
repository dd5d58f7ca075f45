"""The recipes of docs/agents.md, as they are printed, against a mock of each service."""

import hashlib
import json
import re
from itertools import pairwise

import pytest

import omnitok
from devkit.fixtures import ROOT
from devkit.stand_ins import serving

pytestmark = pytest.mark.slow

CALL_COUNT = 24
ARGUMENTS = {"path": "tides.txt"}


def chat_reply(body, id):
    messages = body["messages"]
    calls = [call["id"] for message in messages for call in message.get("tool_calls", [])]
    assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    function = {"name": "read_file", "arguments": json.dumps(ARGUMENTS)}
    call = {"id": id, "type": "function", "function": function}
    said = {"content": None, "tool_calls": [call]} if id else {"content": "Done."}
    reason = "tool_calls" if id else "stop"
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": reason}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}


def responses_reply(body, id):
    kinds = [item["type"] for item in body["input"][1:]]
    assert kinds == ["reasoning", "function_call", "function_call_output"] * (len(kinds) // 3)
    reasoning = {
        "type": "reasoning",
        "id": f"rs_{id}",
        "summary": [],
        "encrypted_content": "A" * 999,
    }
    call = {"call_id": id, "name": "read_file", "arguments": json.dumps(ARGUMENTS)}
    text = {"role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    said = {"type": "function_call", **call} if id else {"type": "message", **text}
    return {"object": "response", "output": [reasoning, said]}


def anthropic_reply(body, id):
    """Like the newest Claudes, it binds each thinking block to the messages before it."""

    def signature(messages):
        return hashlib.sha256(json.dumps(messages, sort_keys=True).encode()).hexdigest() * 9

    messages = body["messages"]
    assert [it["role"] for it in messages] == [
        *["user", "assistant"] * (len(messages) // 2),
        "user",
    ]
    for index in range(1, len(messages), 2):
        *thinking, call = messages[index]["content"]
        assert all(block["signature"] == signature(messages[:index]) for block in thinking)
        assert messages[index + 1]["content"][0]["tool_use_id"] == call["id"]
    thinking = {"type": "thinking", "thinking": "", "signature": signature(messages)}
    call = {"type": "tool_use", "id": id, "name": "read_file", "input": ARGUMENTS}
    content = [thinking, call if id else {"type": "text", "text": "Done."}]
    return {
        "role": "assistant",
        "content": content,
        "stop_reason": "tool_use" if id else "end_turn",
    }


@pytest.mark.parametrize(
    ("heading", "reply", "key"),
    [
        ("OpenAI's SDK", responses_reply, "input"),
        ("Anthropic's SDK", anthropic_reply, "messages"),
        ("LangChain", chat_reply, "messages"),
        ("Pydantic AI", chat_reply, "messages"),
    ],
)
def test_a_recipe_keeps_its_task_its_budget_and_its_prefix(
    heading, reply, key, tmp_path, monkeypatch
):
    page = (ROOT / "docs/agents.md").read_text()
    start, code = (
        re.search(rf"^{title}\n.*?^```python\n(.*?)^```", page, re.M | re.S)[1]
        for title in ("## Recipes", f"### {heading}")
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tides.txt").write_text("High water at noon.\n" * 600)

    def answer(_, body):
        id = f"call_{len(server.requests)}" if len(server.requests) <= CALL_COUNT else None
        try:
            status, content = 200, {"id": "1", "model": body["model"], **reply(body, id)}
        except AssertionError as error:
            status, content = 400, {"error": {"message": str(error)}}
        return status, content, {"Content-Type": "application/json"}

    with serving(answer) as server:
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
            monkeypatch.setenv(f"{provider}_API_KEY", "none")
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        variables = {"__name__": "recipe"}
        exec(start + code, variables)
        if "client" in variables:
            variables["client"].close()

    bodies = [request.body for request in server.requests]
    assert (variables["answer"], len(bodies)) == ("Done.", CALL_COUNT + 1)
    tok = omnitok.from_pretrained(bodies[0]["model"])
    assert 25_000 < max(tok.count_request(body).total for body in bodies) <= 30_000
    assert all(body[key][0]["content"] == variables["TASK"] for body in bodies)
    changes = sum(new[key][: len(old[key])] != old[key] for old, new in pairwise(bodies))
    assert 3 <= changes <= CALL_COUNT // 2
