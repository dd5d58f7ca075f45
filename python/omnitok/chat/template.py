"""A chat through a Jinja template, with the variables and the conventions of transformers."""

import functools
import re

from omnitok.chat import sandbox
from omnitok.chat.conversation import Chat, Message, Render, reasoning_of
from omnitok.chat.model import Model

#: A template that never asks for a part's text would print a list of parts as Python does.
_READS_PARTS = re.compile(r"""['"]text['"]|\.text\b""")
#: Ends in a space, which shows whether the template trims a message.
_CONTINUE_HERE = "OMNITOK_CONTINUE_HERE "


def prepare(model: Model, source: str, chat: Chat) -> tuple[Chat, Render]:
    """The chat in the shape that the template reads, and the function that renders it."""
    if not _READS_PARTS.search(source):
        chat = chat.without_parts()
    chat = chat._replace(messages=[_with_reasoning(message) for message in chat.messages])
    return chat, functools.partial(_render, model, source)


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


def _with_reasoning(message: Message) -> Message:
    """The message with its reasoning under both of the names that templates read."""
    if (reasoning := reasoning_of(message)) is None:
        return message
    return {"thinking": reasoning, **message, "reasoning_content": reasoning}


def _to_be_continued(message: Message) -> Message:
    match message.get("content"):
        case str(text):
            return {**message, "content": text + _CONTINUE_HERE}
        case [*parts, {"text": str(text)} as last]:
            return {**message, "content": [*parts, {**last, "text": text + _CONTINUE_HERE}]}
    raise ValueError("the final message cannot be continued: it does not end in text")
