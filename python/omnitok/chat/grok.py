"""Grok 2's chat format, for a model that brings no template."""

from omnitok.chat.conversation import Chat
from omnitok.errors import UnsupportedError

_SPEAKERS = {"system": "System", "user": "Human", "assistant": "Assistant"}


def render(chat: Chat) -> str:
    if chat.tools or any(message.get("tool_calls") for message in chat.messages):
        raise UnsupportedError("Grok 2's chat format has no tools; pass a chat_template that has")
    if chat.options.get("continue_final_message"):
        raise UnsupportedError("Grok 2's chat format cannot continue the final message")
    turns = []
    for message in chat.without_parts().messages:
        role, content = message["role"], message.get("content", "")
        if role not in _SPEAKERS:
            raise ValueError(f"Grok 2 has no role {role!r}; use one of {', '.join(_SPEAKERS)}")
        content = content if role == "assistant" else content.strip()
        turns.append(f"{_SPEAKERS[role]}: {content}<|separator|>\n\n")
    return "".join(turns) + ("Assistant:" if chat.options["add_generation_prompt"] else "")
