"""Chats that every format is tried on."""

import json

CITY = {"type": "string", "description": "Where to go, such as Zürich."}
SEAT = {"type": "string", "description": "The class of seat", "enum": ["first", "second"]}
FUNCTION = {
    "name": "find_train",
    "description": "Find the next train <today>.",
    "parameters": {
        "type": "object",
        "properties": {"city": CITY, "seat": SEAT},
        "required": ["city"],
    },
}
TOOLS = [{"type": "function", "function": FUNCTION}]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def call(id="abcdefgh1", *, as_text=False, **arguments):
    arguments = json.dumps(arguments) if as_text else arguments
    return {
        "id": id,
        "type": "function",
        "function": {"name": "find_train", "arguments": arguments},
    }


QUESTION = [said("user", "When is the next train?")]
TALK = [
    said("system", "Be brief.\n"),
    said("user", "  Is 1 < 2? 中文 😀 {{ 7 * 7 }} [x]"),
    said("assistant", "Yes. "),
    said("user", "Why?"),
]
THOUGHTS = [
    said("user", "Is 91 prime?"),
    said("assistant", "<think>\n7 times 13\n</think>\n\nNo."),
    said("user", "And 97?"),
    said("assistant", "Yes.", reasoning="Nothing up to 9 divides it."),
]


def tool_use(id="abcdefgh1", as_text=False):
    return [
        *QUESTION,
        said("assistant", "", tool_calls=[call(id, as_text=as_text, city="Zürich", stops=[1, 2])]),
        said("tool", "At 9:04.", tool_call_id=id, name="find_train"),
    ]
