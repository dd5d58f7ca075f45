"""A chat through a Jinja template, with the variables and the conventions of transformers.

Messages come in OpenAI's shape, which many templates cannot read. As vLLM and llama.cpp do, we
convert them first. What a template takes is found by rendering small chats with it.
"""

import functools
import json
from itertools import product
from typing import Any

from omnitok.chat import sandbox
from omnitok.chat.conversation import Chat, Message, Render, has_parts, reasoning_of, texts_of
from omnitok.chat.copying import Copier
from omnitok.chat.model import Model
from omnitok.errors import FormatError

#: Ends in a space, which shows whether the template trims a message.
_CONTINUE_HERE = "OMNITOK_CONTINUE_HERE "
_PROBE = "OMNITOK_PROBE"


def prepare(model: Model, source: str, chat: Chat) -> tuple[Chat, Render]:
    """The chat in the shape that the template reads, and the function that renders it."""
    takes = _inputs_of(model, source)
    messages = [_converted(message, takes) for message in chat.messages]
    return chat._replace(messages=messages), functools.partial(_render, model, source)


def _render(model: Model, source: str, chat: Chat) -> str:
    variables = {"documents": None, **model.tokens, **chat.options, "tools": chat.tools}
    if not variables.pop("continue_final_message", False):
        return sandbox.render(source, {**variables, "messages": chat.messages}, model.name)

    if variables.get("add_generation_prompt"):
        raise ValueError("continue_final_message and add_generation_prompt exclude each other")
    messages = [*chat.messages[:-1], _to_be_continued(chat.messages[-1])]
    text = sandbox.render(source, {**variables, "messages": messages}, model.name)
    kept, found, rest = text.rpartition(_CONTINUE_HERE.strip())
    if not found:
        raise ValueError("the final message cannot be continued: the template leaves it out")
    return kept if rest.startswith(" ") else kept.rstrip()


def _to_be_continued(message: Message) -> Message:
    match message.get("content"):
        case str(text):
            return {**message, "content": text + _CONTINUE_HERE}
        case [*parts, {"text": str(text)} as last]:
            return {**message, "content": [*parts, {**last, "text": text + _CONTINUE_HERE}]}
    raise ValueError("the final message cannot be continued: it does not end in text")


class _Inputs:
    """What one template takes. Each question is asked of it once, when a chat first raises it."""

    def __init__(self, model: Model, source: str) -> None:
        self._render = functools.partial(_render, model, source)
        self.has_developer = "'developer'" in source or '"developer"' in source
        self._answers: dict[tuple[str, bool], bool] = {}

    def shows_text(self, role: str, *, as_parts: bool) -> bool:
        """Whether it prints the text of a message, and not the list around it."""
        role = role if role in ("system", "developer", "assistant", "tool") else "user"
        if (role, as_parts) not in self._answers:
            # The rest of the chat must suit the template too, and only trying tells what does.
            chats = (_probe(role, as_parts, *rest) for rest in product((False, True), ({}, "{}")))
            prompts = map(self._try, chats)
            shown = (_PROBE in it and f"{_PROBE}_KEY" not in it for it in prompts)
            self._answers[role, as_parts] = any(shown)
        return self._answers[role, as_parts]

    @functools.cached_property
    def arguments(self) -> type | None:
        """`dict` if it writes an object as a call's arguments, or `str` if it wants their JSON."""
        as_object, as_text = (
            self._try(_probe("tool", False, not self.shows_text("user", as_parts=False), arguments))
            for arguments in ({_PROBE.lower(): 1}, json.dumps({_PROBE.lower(): 1}))
        )
        if _PROBE.lower() in as_object and f"{{'{_PROBE.lower()}'" not in as_object:
            return dict
        return str if f'{{"{_PROBE.lower()}"' in as_text else None

    def _try(self, chat: Chat) -> str:
        try:
            return self._render(chat)
        except (ValueError, FormatError):
            return ""


_inputs_of = functools.lru_cache(maxsize=32)(_Inputs)


def _probe(role: str, as_parts: bool, others_as_parts: bool, arguments: object) -> Chat:
    """The least chat that has a message of this role."""

    def said(speaker: str, text: str = "a", **more: Any) -> Message:
        is_probe = speaker == role
        # The extra key shows up only if the template prints the part whole.
        part = {"type": "text", "text": _PROBE, f"{_PROBE}_KEY": 1} if is_probe else _part(text)
        content = [part] if (as_parts if is_probe else others_as_parts) else part["text"]
        return {"role": speaker, "content": content, **more}

    if role != "tool":
        order = {"user": ["user"], "assistant": ["user", "assistant"]}.get(role, [role, "user"])
        return Chat([said(speaker) for speaker in order], None, {})
    schema = {"type": "object", "properties": {"x": {"type": "string", "description": "x"}}}
    tool = {"name": "f", "description": "f", "parameters": {**schema, "required": []}}
    function = {"name": "f", "arguments": arguments}
    call = {"id": "abcdefgh1", "type": "function", "function": function}
    messages = [
        said("user"),
        said("assistant", "", tool_calls=[call]),
        said("tool", tool_call_id=call["id"], name="f"),
    ]
    return Chat(messages, [{"type": "function", "function": tool}], {})


def _part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _converted(message: Message, takes: _Inputs) -> Message:
    if message["role"] == "developer" and not takes.has_developer:
        message = {**message, "role": "system"}
    converted = {**message, "content": _content(message, takes)}
    if (reasoning := reasoning_of(message)) is not None:
        # Templates read it under either name.
        converted = {"thinking": reasoning, **converted, "reasoning_content": reasoning}
    if "tool_calls" in message:
        converted["tool_calls"] = [_call(call, takes) for call in message["tool_calls"]]
    return converted


def _content(message: Message, takes: _Inputs) -> object:
    role, content = message["role"], message.get("content", "")
    if isinstance(content, str):
        if takes.shows_text(role, as_parts=False) or not takes.shows_text(role, as_parts=True):
            return content
        return [_part(content)]
    if not has_parts(message):
        return content
    is_one_text = len(content) == 1 and content[0]["type"] == "text"
    if is_one_text and takes.shows_text(role, as_parts=False):
        return content[0]["text"]
    return content if takes.shows_text(role, as_parts=True) else "\n".join(texts_of(message))


def _call(call: dict[str, Any], takes: _Inputs) -> dict[str, Any]:
    if isinstance(function := call.get("function"), dict):
        return {**call, "function": _call(function, takes)}
    arguments = call.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = Copier().copy(json.loads(arguments), "the arguments of a call")
        except (ValueError, RecursionError):
            return call  # A model can write what is not JSON.
    if takes.arguments is str:
        return {**call, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {**call, "arguments": arguments}
