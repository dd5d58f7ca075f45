"""One conversation, as a request to each of the four APIs."""

import base64
import io
import json

from PIL import Image

from tests.chat.chats import FUNCTION, said

SYSTEM, QUESTION, ANSWER, RESULT = "Be brief.", "When is the next train?", "At 9:04.", "9:04 Zürich"
ARGUMENTS = {"city": "Zürich"}
NAME, DESCRIPTION, SCHEMA = FUNCTION.values()

#: A model for each way of billing.
MODELS = [
    "gpt-4",
    "gpt-4o",
    "gpt-5",
    "claude-sonnet-4-5",
    "claude-sonnet-5",
    "gemini-2.0-flash",
    "gemini-2.5-flash",
    "gemini-3-flash-preview",
]


def picture(width, height, format="PNG", **options):
    file = io.BytesIO()
    Image.new("L", (width, height)).save(file, format, **options)
    return base64.b64encode(file.getvalue()).decode()


def asking(*parts, **more):
    return {"messages": [said("user", list(parts))], **more}


def image_part(data, **more):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}", **more}}


def chat(turns=1):
    def turn(id):
        function = {"name": NAME, "arguments": json.dumps(ARGUMENTS, ensure_ascii=False)}
        call = {"id": id, "type": "function", "function": function}
        return [
            said("user", QUESTION),
            said("assistant", None, tool_calls=[call]),
            said("tool", RESULT, tool_call_id=id),
            said("assistant", ANSWER),
        ]

    messages = [said("system", SYSTEM), *_history(turn, turns), said("user", "Thanks!")]
    return {"messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}


def responses(turns=1):
    def turn(id):
        arguments = json.dumps(ARGUMENTS, ensure_ascii=False)
        return [
            said("user", [{"type": "input_text", "text": QUESTION}]),
            {"type": "function_call", "call_id": id, "name": NAME, "arguments": arguments},
            {"type": "function_call_output", "call_id": id, "output": RESULT},
            said("assistant", [{"type": "output_text", "text": ANSWER}]),
        ]

    history = [*_history(turn, turns), said("user", "Thanks!")]
    return {"instructions": SYSTEM, "input": history, "tools": [{"type": "function", **FUNCTION}]}


def anthropic(turns=1):
    def turn(id):
        return [
            said("user", QUESTION),
            said("assistant", [{"type": "tool_use", "id": id, "name": NAME, "input": ARGUMENTS}]),
            said("user", [{"type": "tool_result", "tool_use_id": id, "content": RESULT}]),
            said("assistant", [{"type": "text", "text": ANSWER}]),
        ]

    return {
        "system": SYSTEM,
        "messages": [*_history(turn, turns), said("user", "Thanks!")],
        "tools": [{"name": NAME, "description": DESCRIPTION, "input_schema": SCHEMA}],
    }


def gemini(turns=1):
    def content(role, **part):
        return {"role": role, "parts": [part]}

    def turn(_):
        return [
            content("user", text=QUESTION),
            content("model", functionCall={"name": NAME, "args": ARGUMENTS}),
            content("user", functionResponse={"name": NAME, "response": {"content": RESULT}}),
            content("model", text=ANSWER),
        ]

    return {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": [*_history(turn, turns), content("user", text="Thanks!")],
        "tools": [{"functionDeclarations": [FUNCTION]}],
    }


def _history(turn, count):
    return [item for index in range(count) for item in turn(f"call{index:05}")]


SHAPES = {chat: "messages", responses: "input", anthropic: "messages", gemini: "contents"}
