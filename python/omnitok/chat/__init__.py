"""Connects a tokenizer to the core's chats, or to the fallback where there is no extension."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

from omnitok.chat.body import _to_plain, plain_copy

if TYPE_CHECKING:
    from omnitok._fallback.chat import FallbackChats
    from omnitok._native import Chats
    from omnitok.chat.model import Model


class ChatEncoding(NamedTuple):
    """A chat's ids, and for each a 1 if the assistant wrote it, or else a 0."""

    tokens: list[int]
    assistant_mask: list[int]


def connect(model: Model, backend_name: str, backend: Any) -> Chats | FallbackChats:
    """Make the object that answers for a model's chats and requests."""
    try:
        from omnitok._native import Chats, load
    except ImportError:
        from omnitok._fallback.chat import FallbackChats

        return FallbackChats(model, backend)

    if backend_name == "remote":
        from omnitok._remote import requests

        count = functools.partial(requests.count, backend._backend)
        return Chats.of_server(model.name, count, _to_plain)
    if backend_name != "native":
        if model.info.encoding is None:
            return Chats.of_backend(model, backend, _to_plain)
        # The extension has the same vocabulary built in, along with its provider's rules.
        backend = load(model.name, estimate=True)
    elif model.info.mode == "mistral":
        from omnitok.chat.mistral import Assembler

        return Chats.of_tokenizer(backend, Assembler(model.name, backend), _to_plain)
    return Chats.of_tokenizer(backend, None, _to_plain)


def trimmed(body: object, key: str, kept: list[int] | None) -> dict[str, Any]:
    """Copy the body, keeping only the items of `body[key]` that `kept` lists, or else all."""
    fields = plain_copy(body)
    if not isinstance(items := fields.get(key), list | tuple):
        return fields
    return {**fields, key: list(items) if kept is None else [items[index] for index in kept]}
