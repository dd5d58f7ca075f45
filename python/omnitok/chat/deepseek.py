"""DeepSeek V3.2's chat format, which its publisher defines in code and not in a template."""

import functools
import json
from typing import Any

from omnitok.chat.conversation import Chat, Message, Render, function_of, reasoning_of
from omnitok.chat.copying import Copier
from omnitok.chat.deepseek_wording import DSML, THINK, THOUGHT, USER, Wording
from omnitok.chat.model import Model
from omnitok.errors import LimitError, UnsupportedError

_BOS, _EOS = "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"
_ASSISTANT = "<｜Assistant｜>"
_ASKERS = ("user", "developer")


def prepare(model: Model, chat: Chat) -> tuple[Chat, Render]:
    """The chat with its calls' arguments parsed, and the function that renders it."""
    if chat.options.get("continue_final_message"):
        raise UnsupportedError("DeepSeek V3.2's chat format cannot continue the final message")
    copier = Copier()
    messages = [
        {**message, "tool_calls": [_parsed(copier, call) for call in message.get("tool_calls", ())]}
        for message in chat.without_parts().messages
    ]
    return chat._replace(messages=messages), functools.partial(_render, Wording(model))


def _render(wording: Wording, chat: Chat) -> str:
    thinking = bool(chat.options.get("thinking") or chat.options.get("enable_thinking"))
    askers = (index for index, message in enumerate(chat.messages) if message["role"] in _ASKERS)
    last_question = max(askers, default=-1)
    prompt = [_BOS, _blocks(wording, {"tools": chat.tools})]
    calls = results = 0
    for index, message in enumerate(chat.messages):
        role, content = message["role"], message.get("content", "")
        # Reasoning is kept, and invited, only from the last question on.
        thinks = thinking and index >= last_question
        invitation = THINK if thinks else THOUGHT
        if role == "tool":
            results += 1
            if results > calls:
                raise ValueError(f"messages[{index}] is the result of no tool call before it")
            prompt.append("\n\n<function_results>" if results == 1 else "")
            prompt.append(f"\n<result>{content}</result>")
            prompt.append(f"\n</function_results>\n\n{invitation}" if results == calls else "")
            continue
        calls, results = len(message["tool_calls"]) if role == "assistant" else 0, 0
        if role == "system":
            prompt += [content, _blocks(wording, message)]
        elif role == "user":
            prompt += [USER, content, _ASSISTANT, invitation]
        elif role == "developer":
            if not content:
                raise ValueError(f"messages[{index}] is a developer's, and needs content")
            question = f"{_blocks(wording, message)}\n\n# The user's message is: {content}"
            prompt += [USER, question, _ASSISTANT, invitation]
        elif role == "assistant":
            reasoning = reasoning_of(message) or ""
            if thinks and not (reasoning or calls):
                raise ValueError(
                    f"in thinking mode, messages[{index}] needs reasoning_content or tool_calls"
                )
            prompt.append(f"{reasoning}{THOUGHT}" if thinks else "")
            prompt += [content, _calls(message["tool_calls"]), _EOS]
        else:
            raise ValueError(
                f"DeepSeek V3.2 has no role {role!r}; use system, developer, user, assistant, tool"
            )
    return "".join(prompt)


def _blocks(wording: Wording, message: Message) -> str:
    blocks = []
    if tools := message.get("tools"):
        if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
            raise TypeError("the tools of a message must be a list of dicts")
        blocks.append(wording.tools("\n".join(_json(function_of(tool)) for tool in tools)))
    if schema := message.get("response_format"):
        blocks.append(wording.response_format(_json(schema)))
    return "".join(f"\n\n{block}" for block in blocks)


def _calls(calls: list[dict[str, Any]]) -> str:
    invocations = []
    for call in calls:
        parameters = "\n".join(_parameter(*argument) for argument in call["arguments"].items())
        invocations.append(f'<{DSML}invoke name="{call["name"]}">\n{parameters}\n</{DSML}invoke>')
    body = "\n".join(invocations)
    return f"\n\n<{DSML}function_calls>\n{body}\n</{DSML}function_calls>" if calls else ""


def _parameter(name: str, value: object) -> str:
    is_string, text = ("true", value) if isinstance(value, str) else ("false", _json(value))
    return f'<{DSML}parameter name="{name}" string="{is_string}">{text}</{DSML}parameter>'


def _parsed(copier: Copier, call: dict[str, Any]) -> dict[str, Any]:
    function = function_of(call)
    arguments = function.get("arguments") or {}
    whose = f"the arguments of a call to {function['name']!r}"
    problem = f"{whose} must be a JSON object"
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except RecursionError:
        raise LimitError(f"{whose} are nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{problem}: {error}") from None
    if not isinstance(arguments, dict):
        raise ValueError(problem)
    return {"name": function["name"], "arguments": copier.copy(arguments, "a tool call")}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
