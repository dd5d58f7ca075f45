"""Has a server count a whole request, at the route that it keeps for that."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from omnitok._remote.backend import RemoteBackend
from omnitok._remote.servers import Route, Slot
from omnitok.errors import UnsupportedError

if TYPE_CHECKING:
    from omnitok._native import Request

Body = dict[str, Any]


class _Counting(NamedTuple):
    """A counting route refuses the fields that only generation has, so each lists its own."""

    shape: str
    prompt: tuple[str, ...]
    """The fields that converting from another shape writes anew."""
    settings: tuple[str, ...]
    ask: Callable[[RemoteBackend, Body], int]


def count(backend: RemoteBackend, request: Request, skip_unknown: bool) -> tuple[int, list[str]]:
    """The server's total, and the paths of what could not be sent to it."""
    if (counting := _SERVERS.get(backend.engine)) is None:
        raise UnsupportedError(
            f"omnitok cannot have {backend.engine} count a request; load the model's files instead"
        )
    converted, skipped = request.for_server(counting.shape, skip_unknown)
    given = json.loads(request.json())
    given = _as_googles_api(given) if counting.shape == "gemini" else given
    source = given if converted is None else json.loads(converted)
    body = {**_only(given, counting.settings), **_only(source, counting.prompt)}
    return counting.ask(backend, body), skipped


def _only(body: Body, keys: Iterable[str]) -> Body:
    return {key: body[key] for key in keys if body.get(key) is not None}


def _anthropic(backend: RemoteBackend, body: Body) -> int:
    return backend.ask_count(Route("/v1/messages/count_tokens", _MODEL, ("input_tokens",)), body)


def _openai(backend: RemoteBackend, body: Body) -> int:
    return backend.ask_count(Route("/v1/responses/input_tokens", _MODEL, ("input_tokens",)), body)


def _gemini(backend: RemoteBackend, body: Body) -> int:
    request = {"model": "models/" + backend.model.removeprefix("models/"), **body}
    route = Route("/v1beta/models/{model}:countTokens", {}, ("totalTokens",))
    return backend.ask_count(route, {"generateContentRequest": request})


def _vllm(backend: RemoteBackend, body: Body) -> int:
    body = {"add_generation_prompt": not body.get("continue_final_message"), **body}
    return backend.ask_count(Route("/tokenize", _MODEL, ("count",)), body)


def _llama_cpp(backend: RemoteBackend, body: Body) -> int:
    prompt = backend.ask_text(Route("/apply-template", _MODEL, ("prompt",)), body)
    return len(backend.encode(prompt, parse_special=True, add_special_tokens=True))


_MODEL = {"model": Slot.MODEL}
_TEMPLATE_SETTINGS = ("add_generation_prompt", "chat_template_kwargs", "continue_final_message")
_SERVERS = {
    "anthropic": _Counting(
        "anthropic",
        ("system", "messages", "tools", "tool_choice", "output_config", "output_format"),
        ("thinking", "context_management", "mcp_servers"),
        _anthropic,
    ),
    "openai": _Counting(
        "responses",
        ("instructions", "input", "tools", "tool_choice", "text"),
        ("conversation", "previous_response_id", "parallel_tool_calls", "reasoning", "truncation"),
        _openai,
    ),
    "gemini": _Counting(
        "gemini",
        ("systemInstruction", "contents", "tools", "toolConfig", "generationConfig"),
        ("cachedContent",),
        _gemini,
    ),
    "vllm": _Counting("chat", ("messages", "tools"), _TEMPLATE_SETTINGS, _vllm),
    "llama.cpp": _Counting(
        "chat",
        ("messages", "tools", "tool_choice", "response_format"),
        (*_TEMPLATE_SETTINGS, "reasoning_effort"),
        _llama_cpp,
    ),
}

_GENERATION_CONFIG = ("mediaResolution", "responseMimeType", "responseSchema", "responseJsonSchema")


def _as_googles_api(body: Body) -> Body:
    """Spreads out the `config` of Google's SDK, which holds fields of two levels of the API."""
    fields = {
        re.sub("_(.)", lambda found: found[1].upper(), key): value
        for key, value in {**body, **(body.get("config") or {})}.items()
    }
    if generation := _only(fields, _GENERATION_CONFIG):
        fields["generationConfig"] = generation
    system = fields.get("systemInstruction")
    if system and not (isinstance(system, dict) and "parts" in system):
        parts = system if isinstance(system, list) else [system]
        fields["systemInstruction"] = {
            "parts": [{"text": part} if isinstance(part, str) else part for part in parts]
        }
    return fields
