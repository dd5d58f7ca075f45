"""Mistral's chats, which mistral-common assembles as ids."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from omnitok._fallback.faults import is_panic
from omnitok.chat.conversation import Chat, Message, function_of, has_parts, texts_of
from omnitok.chat.model import Model, Tokenizer
from omnitok.errors import FormatError, LimitError, UnsupportedError

_CALL_ID_CHARS = 9
OPTIONS = ("continue_final_message", "reasoning_effort", "tool_choice")

_loaded: WeakKeyDictionary[Model, Any] = WeakKeyDictionary()


def assemble(tok: Tokenizer, model: Model, chat: Chat, parse_special: bool) -> list[int]:
    """The prompt's ids."""
    try:
        from mistral_common.exceptions import MistralCommonException
        from mistral_common.protocol.instruct.request import ChatCompletionRequest

        if model not in _loaded:
            _loaded[model] = _load(tok, model)
    except ImportError as error:
        raise UnsupportedError(
            f"the chats of {model.name!r} are assembled by mistral-common; "
            f"install omnitok[mistral] ({error})"
        ) from None

    assembler = _parsing_special(_loaded[model], tok) if parse_special else _loaded[model]
    messages = [_for_mistral(message) for message in chat.messages]
    tools = [{"type": "function", "function": function_of(tool)} for tool in chat.tools or ()]
    options = {key: chat.options[key] for key in OPTIONS if key in chat.options}
    try:
        request = ChatCompletionRequest.from_openai(messages, tools or None, **options)
        ids: list[int] = assembler.encode_chat_completion(request).tokens
    except RecursionError:
        raise LimitError("the chat is nested too deeply for mistral-common") from None
    except (MistralCommonException, ValueError, KeyError, AssertionError) as error:
        raise ValueError(f"mistral-common refuses these messages: {error!r}") from error
    except BaseException as error:
        if not is_panic(error):
            raise
        raise LimitError(f"mistral-common gives up on these messages: {error}") from error
    return ids


def decode(tok: Tokenizer, ids: list[int]) -> str:
    """The text of ids that `assemble` gave."""
    from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy

    return str(_loaded[Model.of(tok)].decode(ids, SpecialTokenPolicy.KEEP))


def _load(tok: Tokenizer, model: Model) -> Any:
    from mistral_common.exceptions import MistralCommonException
    from mistral_common.protocol.instruct.validator import ValidationMode
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    # mistral-common reads only a file, and takes its kind and its version from the name.
    name = Path(tok._backend.path).name
    name = name if re.search(r"\.model(\.v\w+)?$", name) else "tekken.json"
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.write_bytes(tok._backend.info.mistral_file() or b"")
            return MistralTokenizer.from_file(path, ValidationMode.agnostic)
    except (MistralCommonException, ValueError, KeyError, AssertionError, OSError) as error:
        raise FormatError(f"mistral-common cannot read {model.name!r}: {error!r}") from error


def _for_mistral(message: Message) -> Message:
    """The message with call ids of Mistral's length, and arguments as JSON text."""
    message = dict(message)
    if "content" in message and not has_parts(message):
        [message["content"]] = texts_of(message)
    if isinstance(message.get("tool_call_id"), str):
        message["tool_call_id"] = message["tool_call_id"][-_CALL_ID_CHARS:]
    if "tool_calls" in message:
        message["tool_calls"] = [_call(call) for call in message["tool_calls"]] or None
    return message


def _call(call: dict[str, Any]) -> dict[str, Any]:
    function = function_of(call)
    arguments = function.get("arguments", {})
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    id = {"id": str(call["id"])[-_CALL_ID_CHARS:]} if call.get("id") else {}
    return {**id, "type": "function", "function": {"name": function["name"], "arguments": text}}


def _parsing_special(assembler: Any, tok: Tokenizer) -> Any:
    """A copy that has `tok` encode each text, since mistral-common never parses special tokens."""
    assembler = _shallow_copy(assembler)
    instruct = assembler.instruct_tokenizer = _shallow_copy(assembler.instruct_tokenizer)
    plain = instruct.tokenizer = _shallow_copy(instruct.tokenizer)

    def encode(s: str, bos: bool, eos: bool) -> list[int]:
        return [*[plain.bos_id] * bos, *tok.encode(s).tokens, *[plain.eos_id] * eos]

    plain.encode = encode
    return assembler


def _shallow_copy(value: Any) -> Any:
    """Not `copy.copy`, for which mistral-common reads its file again."""
    copy = object.__new__(type(value))
    vars(copy).update(vars(value))
    return copy
