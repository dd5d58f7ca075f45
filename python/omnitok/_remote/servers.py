"""The servers that omnitok speaks to, as rows of data.

A request is written as the JSON that is sent, with a `Slot` where a value goes. If a server's
request has no slot for an option, that option cannot be changed.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


class Slot(Enum):
    MODEL = auto()
    TEXT = auto()
    IDS = auto()
    PARSE_SPECIAL = auto()
    ADD_SPECIAL = auto()
    SKIP_SPECIAL = auto()
    KEEP_SPECIAL = auto()


@dataclass(frozen=True)
class Route:
    path: str
    request: Mapping[str, Any]
    answers: tuple[str, ...]
    """The fields that may hold the answer. With none, it is the whole reply."""
    is_batch: bool = False
    """The reply is a list with one answer for each text."""
    headers: Mapping[str, str] = field(default_factory=dict)

    def takes(self, *slots: Slot) -> bool:
        """Whether the request has a place for any of these options."""
        return any(value in slots for value in self.request.values())

    def filled(self, values: Mapping[Slot, object]) -> Any:
        """Fill in the request's slots, and drop the fields whose value is None."""

        def fill(part: Any) -> Any:
            if isinstance(part, Mapping):
                fields = {name: fill(value) for name, value in part.items()}
                return {name: value for name, value in fields.items() if value is not None}
            if isinstance(part, list):
                return [fill(item) for item in part]
            return values[part] if isinstance(part, Slot) else part

        return fill(self.request)


@dataclass(frozen=True)
class Server:
    name: str
    encode: Route | None = None
    decode: Route | None = None
    count: Route | None = None
    """For a service that gives no ids."""
    distinct_field: str | None = None
    """A field of the reply that only this server has, among rows with the same request."""
    always_adds_special: bool = False
    """It adds BOS and the like, asked or not."""
    refuses_empty: bool = False
    """It refuses an empty text. The special tokens that it adds to other texts have empty spans."""
    always_skips_special: bool = False
    """Its decoding leaves special tokens out, asked or not."""
    may_always_parse: bool = False
    """Some of its engines parse special tokens even when they are asked not to."""
    stops_at_nul: bool = False
    """It reads a text only as far as the first U+0000."""
    drops_broken_chars: bool = False
    """Decoding part of a character fails or gives nothing, not even U+FFFD."""
    max_chars: int | None = None
    max_ids: int | None = None
    base_url: str | None = None
    """A hosted service's base URL."""
    base_url_variable: str = ""
    """The variable by which the service's own SDK is pointed at a gateway instead."""
    providers: tuple[str, ...] = ()
    """What routers put in front of its models' names, as in `anthropic/claude-sonnet-4-5`."""
    key_variables: tuple[str, ...] = ()
    """Where the key for `base_url` is found, in the order of the service's own SDK."""
    key_header: tuple[str, str] = ("Authorization", "Bearer ")
    headers: Mapping[str, str] = field(default_factory=dict)

    def address_in_environment(self) -> str | None:
        """Return the URL to which the service's own SDK would now send its key."""
        return os.environ.get(self.base_url_variable, "").strip() or self.base_url


_MODEL, _TEXT, _IDS = Slot.MODEL, Slot.TEXT, Slot.IDS
_PARSE, _ADD = Slot.PARSE_SPECIAL, Slot.ADD_SPECIAL

# vLLM and SGLang take the same requests, and older versions of vLLM lack `token_strs`.
_PROMPT = Route(
    "/tokenize", {"model": _MODEL, "prompt": _TEXT, "add_special_tokens": _ADD}, ("tokens",)
)

#: In the order of detection. `/v1` comes late: a key may guard it where `/tokenize` is open.
SELF_HOSTED = (
    Server(
        "llama.cpp",
        Route(
            "/tokenize",
            {"model": _MODEL, "content": _TEXT, "add_special": _ADD, "parse_special": _PARSE},
            ("tokens",),
        ),
        Route("/detokenize", {"model": _MODEL, "tokens": _IDS}, ("content",)),
    ),
    Server(
        "vllm",
        _PROMPT,
        Route("/detokenize", {"model": _MODEL, "tokens": _IDS}, ("prompt", "text")),
        distinct_field="token_strs",
    ),
    Server(
        "sglang",
        _PROMPT,
        Route(
            "/detokenize",
            {"model": _MODEL, "tokens": _IDS, "skip_special_tokens": Slot.SKIP_SPECIAL},
            ("text", "prompt"),
        ),
    ),
    Server(
        "tgi",
        Route("/tokenize", {"inputs": _TEXT}, ()),
        always_adds_special=True,
        refuses_empty=True,
    ),
    Server(
        "tei",
        Route("/tokenize", {"inputs": _TEXT, "add_special_tokens": _ADD}, (), is_batch=True),
        Route(
            "/decode", {"ids": _IDS, "skip_special_tokens": Slot.SKIP_SPECIAL}, (), is_batch=True
        ),
        refuses_empty=True,
    ),
    Server(
        "llama-cpp-python",
        Route("/extras/tokenize", {"model": _MODEL, "input": _TEXT}, ("tokens",)),
        Route("/extras/detokenize", {"model": _MODEL, "tokens": _IDS}, ("text",)),
        always_adds_special=True,
        always_skips_special=True,
        drops_broken_chars=True,
    ),
    Server(
        "tabbyapi",
        Route(
            "/v1/token/encode",
            {"text": _TEXT, "add_bos_token": _ADD, "encode_special_tokens": _PARSE},
            ("tokens",),
        ),
        Route(
            "/v1/token/decode",
            {"tokens": _IDS, "decode_special_tokens": Slot.KEEP_SPECIAL},
            ("text",),
        ),
        may_always_parse=True,
    ),
    Server(
        "koboldcpp",
        Route("/api/extra/tokencount", {"prompt": _TEXT, "special": _ADD}, ("ids",)),
        Route("/api/extra/detokenize", {"ids": _IDS}, ("result",)),
        stops_at_nul=True,
        drops_broken_chars=True,
        max_ids=65_535,
    ),
    Server(
        "text-generation-webui",
        Route("/v1/internal/encode", {"text": _TEXT}, ("tokens",)),
        Route("/v1/internal/decode", {"tokens": _IDS}, ("text",)),
        always_adds_special=True,
        always_skips_special=True,
    ),
)

HOSTED = (
    Server(
        "anthropic",
        count=Route(
            "/v1/messages/count_tokens",
            {"model": _MODEL, "messages": [{"role": "user", "content": _TEXT}]},
            ("input_tokens",),
        ),
        base_url="https://api.anthropic.com",
        base_url_variable="ANTHROPIC_BASE_URL",
        providers=("anthropic",),
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        key_header=("x-api-key", ""),
        headers={"anthropic-version": "2023-06-01"},
    ),
    Server(
        "gemini",
        count=Route(
            "/v1beta/models/{model}:countTokens",
            {"contents": [{"role": "user", "parts": [{"text": _TEXT}]}]},
            ("totalTokens",),
        ),
        base_url="https://generativelanguage.googleapis.com",
        base_url_variable="GOOGLE_GEMINI_BASE_URL",
        providers=("gemini", "google", "google-gla", "google_genai"),
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        key_header=("x-goog-api-key", ""),
    ),
    Server(
        "openai",
        count=Route(
            "/v1/responses/input_tokens", {"model": _MODEL, "input": _TEXT}, ("input_tokens",)
        ),
        base_url="https://api.openai.com",
        base_url_variable="OPENAI_BASE_URL",
        providers=("openai",),
        key_variables=("OPENAI_API_KEY",),
    ),
    Server(
        "cohere",
        Route("/v1/tokenize", {"model": _MODEL, "text": _TEXT}, ("tokens",)),
        Route("/v1/detokenize", {"model": _MODEL, "tokens": _IDS}, ("text",)),
        max_chars=65_536,
        base_url="https://api.cohere.com",
        base_url_variable="CO_API_URL",
        providers=("cohere", "cohere_chat"),
        key_variables=("CO_API_KEY", "COHERE_API_KEY"),
    ),
)

SERVERS = {server.name: server for server in (*SELF_HOSTED, *HOSTED)}
