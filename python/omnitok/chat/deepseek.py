"""DeepSeek V3.2's chat format, which its publisher defines in code and not in a template."""

from __future__ import annotations

import ast
import functools
import json
import re
from typing import Any

from omnitok.chat.conversation import Chat, Message, Render, function_of, reasoning_of
from omnitok.chat.copying import Copier
from omnitok.chat.model import Model
from omnitok.errors import FormatError, LimitError, UnsupportedError

MAX_SCRIPT_BYTES = 4 << 20
OPTIONS = ("thinking", "enable_thinking")

_BOS, _EOS = "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"
_USER, _ASSISTANT = "<｜User｜>", "<｜Assistant｜>"
_DSML, _THINK, _END_THINK = "｜DSML｜", "<think>", "</think>"
_USER_ROLES = ("user", "developer")

_SCRIPT = "encoding/encoding_dsv32.py"
_FIELDS = {"dsml_token": _DSML, "thinking_start_token": _THINK, "thinking_end_token": _END_THINK}
_PROBE = "omnitok_probe"


def prepare(model: Model, chat: Chat) -> tuple[Chat, Render]:
    """The chat with its calls' arguments parsed, and the function that renders it."""
    if chat.options.get("continue_final_message"):
        raise UnsupportedError("DeepSeek V3.2's chat format cannot continue the final message")
    copier = Copier()
    messages = [
        {**message, "tool_calls": [_parsed(copier, call) for call in message.get("tool_calls", ())]}
        for message in chat.without_parts().messages
    ]
    return chat._replace(messages=messages), functools.partial(_render, _Wording(model))


def _render(wording: _Wording, chat: Chat) -> str:
    thinking = any(map(chat.options.get, OPTIONS))
    questions = (
        index for index, message in enumerate(chat.messages) if message["role"] in _USER_ROLES
    )
    last_question = max(questions, default=-1)
    prompt = [_BOS, _blocks(wording, {"tools": chat.tools})]
    calls = results = 0
    for index, message in enumerate(chat.messages):
        role, content = message["role"], message.get("content", "")
        # Reasoning is kept, and invited, only from the last question on.
        thinks = thinking and index >= last_question
        reply_start = _THINK if thinks else _END_THINK
        if role == "tool":
            results += 1
            if results > calls:
                raise ValueError(f"messages[{index}] is the result of no tool call before it")
            prompt.append("\n\n<function_results>" if results == 1 else "")
            prompt.append(f"\n<result>{content}</result>")
            prompt.append(f"\n</function_results>\n\n{reply_start}" if results == calls else "")
            continue
        calls, results = len(message["tool_calls"]) if role == "assistant" else 0, 0
        if role == "system":
            prompt += [content, _blocks(wording, message)]
        elif role == "user":
            prompt += [_USER, content, _ASSISTANT, reply_start]
        elif role == "developer":
            if not content:
                raise ValueError(f"messages[{index}] is a developer's, and needs content")
            question = f"{_blocks(wording, message)}\n\n# The user's message is: {content}"
            prompt += [_USER, question, _ASSISTANT, reply_start]
        elif role == "assistant":
            reasoning = reasoning_of(message) or ""
            if thinks and not (reasoning or calls):
                raise ValueError(
                    f"in thinking mode, messages[{index}] needs reasoning_content or tool_calls"
                )
            prompt.append(f"{reasoning}{_END_THINK}" if thinks else "")
            prompt += [content, _calls(message["tool_calls"]), _EOS]
        else:
            raise ValueError(
                f"DeepSeek V3.2 has no role {role!r}; use system, developer, user, assistant, tool"
            )
    return "".join(prompt)


def _blocks(wording: _Wording, message: Message) -> str:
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
        invocations.append(f'<{_DSML}invoke name="{call["name"]}">\n{parameters}\n</{_DSML}invoke>')
    body = "\n".join(invocations)
    return f"\n\n<{_DSML}function_calls>\n{body}\n</{_DSML}function_calls>" if calls else ""


def _parameter(name: str, value: object) -> str:
    is_string, text = ("true", value) if isinstance(value, str) else ("false", _json(value))
    return f'<{_DSML}parameter name="{name}" string="{is_string}">{text}</{_DSML}parameter>'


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


class _Wording:
    """The prompt's fixed paragraphs, which are the model's data and come with its files."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def tools(self, schemas: str) -> str:
        """The paragraph that offers these functions."""
        text = self._from_script("TOOLS_SYSTEM_TEMPLATE", tool_schemas=schemas)
        return text or self._tools_from_template(schemas) or self._missing("tools")

    def response_format(self, schema: str) -> str:
        """The paragraph that asks for this schema."""
        text = self._from_script("response_format_template", schema=schema)
        return text or self._missing("a response format")

    def _from_script(self, name: str, **fields: str) -> str:
        script = self._model.info.deepseek_script or ""
        if len(script.encode()) > MAX_SCRIPT_BYTES:
            raise LimitError(
                f"{_SCRIPT} of {self._model.name!r} is larger than such a file may be, which is "
                f"{MAX_SCRIPT_BYTES >> 20} MiB"
            )
        try:
            pattern = _strings_of(script).get(name, "")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise FormatError(f"{_SCRIPT} of {self._model.name!r} is not Python: {error}") from None
        fields |= _FIELDS
        return re.sub(r"\{(\w+)\}", lambda field: fields.get(field[1], field[0]), pattern)

    def _tools_from_template(self, schemas: str) -> str:
        """What the model's template puts between a system message and a user's, given tools."""
        from omnitok.chat import template

        if (source := self._model.template(None, has_tools=True)) is None:
            return ""
        messages = [{"role": role, "content": _PROBE} for role in ("system", "user")]
        function = {"name": "probe"}
        chat = Chat(messages, [{"type": "function", "function": function}], {})
        chat, render = template.prepare(self._model, source, chat)
        schema = re.escape(json.dumps(function))
        found = re.search(f"{_PROBE}\n\n(.*){schema}(.*){_USER}{_PROBE}", render(chat), re.DOTALL)
        return found[1] + schemas + found[2] if found else ""

    def _missing(self, what: str) -> str:
        raise UnsupportedError(
            f"the files of {self._model.name!r} lack DeepSeek V3.2's wording for {what}; "
            f"put its repository's {_SCRIPT} in the tokenizer's folder"
        )


@functools.lru_cache(maxsize=4)
def _strings_of(script: str) -> dict[str, str]:
    """The strings that a script assigns at its top level. It is parsed, and never run."""
    strings = {}
    for statement in ast.parse(script).body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text)))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=str(text)))
            ):
                strings[name] = text
    return strings
