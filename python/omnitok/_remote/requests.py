"""Asks a server to count a whole request, through its route for counting.

A body in the server's own shape is sent whole, except for the settings that only generation takes.
So a key that omnitok does not know is counted or refused by the server, and is never dropped.
"""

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

#: These add nothing to the prompt, and a counting route refuses them. The SDKs' own options are
#: among them. Names are in snake case, though Google's API also takes camel case.
GENERATION_SETTINGS = frozenset(
    """
    access_programs anthropic_version api_base api_key automatic_function_calling background
    background_options base_url candidate_count diagnostics extra_query fallback_credit_token
    fallbacks frequency_penalty headers
    http_options include inference_geo labels logit_bias logprobs max_completion_tokens
    max_output_tokens max_tokens max_tool_calls metadata model moderation n presence_penalty
    prompt_cache_key prompt_cache_options prompt_cache_retention response_logprobs
    safety_identifier safety_settings seed server_timeout_minutes service_tier
    should_return_http_response stop stop_sequences storage_routing store stream stream_options
    temperature timeout top_k top_logprobs top_p user
    """.split()  # noqa: SIM905
)


class _Counting(NamedTuple):
    """How one kind of server counts."""

    shape: str
    settings: tuple[str, ...]
    """The settings that are kept beside the prompt when a body of another shape is converted."""
    ask: Callable[[RemoteBackend, Body], int]


def count(backend: RemoteBackend, request: Request, skip_unknown: bool) -> tuple[int, list[str]]:
    """Return the server's total, and the paths of what could not be sent to it."""
    if (counting := _SERVERS.get(backend.engine)) is None:
        raise UnsupportedError(
            f"omnitok cannot have {backend.engine} count a request; load the model's files instead"
        )
    converted, skipped = request.for_server(counting.shape, skip_unknown)
    given = json.loads(request.json())
    # Of the caller's headers only this one is passed on, since another may hold a key.
    for name, value in (given.pop("extra_headers", None) or {}).items():
        if name.lower() == "anthropic-beta" and counting.shape == "anthropic":
            given["betas"] = [value]
    body = _without_settings({key: given[key] for key in given if key not in skipped})
    body = _as_googles_api(body) if counting.shape == "gemini" else body
    if converted is not None:
        body = _converted_body(json.loads(converted), _only(body, counting.settings))
    return counting.ask(backend, body), skipped


def _converted_body(prompt: Body, settings: Body) -> Body:
    """Join a converted prompt and its settings. Gemini's `generationConfig` holds some of each."""
    if generation := settings.get("generationConfig"):
        generation.pop("responseSchema", None)  # The prompt has it as `responseJsonSchema`.
        prompt["generationConfig"] = generation | prompt.get("generationConfig", {})
    return settings | prompt


def _without_settings(body: Body) -> Body:
    return _only(body, (key for key in body if _snake_case(key) not in GENERATION_SETTINGS))


def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key)


def _camel_case(key: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), key)


def _only(body: Body, keys: Iterable[str]) -> Body:
    return {key: body[key] for key in keys if body.get(key) is not None}


def _anthropic(backend: RemoteBackend, body: Body) -> int:
    betas = [*body.pop("betas", ()), *body.pop("anthropic_beta", ())]
    headers = {
        "anthropic-beta": ",".join(map(str, betas)),
        "anthropic-user-profile-id": body.pop("user_profile_id", ""),
        "anthropic-workspace-id": body.pop("workspace_id", ""),
    }
    headers = {name: value for name, value in headers.items() if value}
    route = Route("/v1/messages/count_tokens", _MODEL, ("input_tokens",), headers=headers)
    return backend.ask_count(route, body)


def _openai(backend: RemoteBackend, body: Body) -> int:
    return backend.ask_count(Route("/v1/responses/input_tokens", _MODEL, ("input_tokens",)), body)


def _gemini(backend: RemoteBackend, body: Body) -> int:
    request = {"model": "models/" + backend.model.removeprefix("models/"), **body}
    route = Route("/v1beta/models/{model}:countTokens", {}, ("totalTokens",))
    return backend.ask_count(route, {"generateContentRequest": request})


def _vllm(backend: RemoteBackend, body: Body) -> int:
    body = {"add_generation_prompt": not body.get("continue_final_message"), **body}
    # vLLM's route for chats hands these to the template, and its route for counting does not.
    if variables := _only(body, ("documents", "reasoning_effort")):
        body["chat_template_kwargs"] = variables | body.get("chat_template_kwargs", {})
    return backend.ask_count(Route("/tokenize", _MODEL, ("count",)), body)


def _llama_cpp(backend: RemoteBackend, body: Body) -> int:
    prompt = backend.ask_text(Route("/apply-template", _MODEL, ("prompt",)), body)
    return len(backend.encode(prompt, parse_special=True, add_special_tokens=True))


_MODEL = {"model": Slot.MODEL}
_FOR_HEADERS = ("betas", "anthropic_beta", "user_profile_id", "workspace_id")
_FOR_TEMPLATE = (
    *("add_generation_prompt", "chat_template_kwargs", "continue_final_message"),
    *("documents", "reasoning_effort"),
)
_SERVERS = {
    "anthropic": _Counting(
        "anthropic",
        ("thinking", "context_management", "mcp_servers", "speed", *_FOR_HEADERS),
        _anthropic,
    ),
    "openai": _Counting(
        "responses", ("parallel_tool_calls", "personality", "reasoning", "truncation"), _openai
    ),
    "gemini": _Counting("gemini", ("generationConfig",), _gemini),
    "vllm": _Counting("chat", _FOR_TEMPLATE, _vllm),
    "llama.cpp": _Counting("chat", _FOR_TEMPLATE, _llama_cpp),
}

#: The fields that Google's SDK takes in `config`, and that its API has outside `generationConfig`.
_TOP_LEVEL = (
    *("systemInstruction", "tools", "toolConfig"),
    *("cachedContent", "cacheControl", "continuationToken"),
)


def _as_googles_api(body: Body) -> Body:
    """Move each field in the `config` of Google's SDK to the level where the API expects it."""
    fields = {_camel_case(key): value for key, value in body.items()}
    config = {**fields.pop("generationConfig", {}), **fields.pop("config", {})}
    config = {_camel_case(key): value for key, value in _without_settings(config).items()}
    fields |= {key: config.pop(key) for key in _TOP_LEVEL if key in config}
    if config:
        fields["generationConfig"] = config
    system = fields.get("systemInstruction")
    if system and not (isinstance(system, dict) and "parts" in system):
        parts = system if isinstance(system, list) else [system]
        fields["systemInstruction"] = {
            "parts": [{"text": part} if isinstance(part, str) else part for part in parts]
        }
    return fields
