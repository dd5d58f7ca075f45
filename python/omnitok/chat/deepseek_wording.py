"""The fixed paragraphs of DeepSeek V3.2's prompt: the model's data, read from its files."""

import ast
import functools
import json
import re

from omnitok.chat.conversation import Chat
from omnitok.chat.model import MAX_CODE_BYTES, Model
from omnitok.errors import FormatError, UnsupportedError

USER, DSML, THINK, THOUGHT = "<｜User｜>", "｜DSML｜", "<think>", "</think>"

_SCRIPT = "encoding/encoding_dsv32.py"
_FIELDS = {"dsml_token": DSML, "thinking_start_token": THINK, "thinking_end_token": THOUGHT}
_PROBE = "omnitok_probe"


class Wording:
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
        try:
            pattern = _strings_of(self._model.text_beside(_SCRIPT, MAX_CODE_BYTES) or "").get(
                name, ""
            )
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
        found = re.search(f"{_PROBE}\n\n(.*){schema}(.*){USER}{_PROBE}", render(chat), re.DOTALL)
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
