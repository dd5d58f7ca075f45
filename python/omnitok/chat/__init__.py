"""Connects a tokenizer to the core's chats, or to the fallback where there is no extension."""

from __future__ import annotations

import functools

from omnitok._sdk import to_plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from omnitok._fallback.chat import FallbackChats
    from omnitok._native import Chats
    from omnitok.chat.model import Model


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
        return Chats.of_server(model.name, count, to_plain)
    if backend_name != "native":
        if model.info.encoding is None:
            return Chats.of_backend(model, backend, to_plain)
        # The extension has the same vocabulary built in, along with its provider's rules.
        backend = load(model.name, estimate=True)
    elif model.info.mode == "mistral":
        from omnitok.chat.mistral import Assembler

        return Chats.of_tokenizer(backend, Assembler(model.name, backend), to_plain)
    return Chats.of_tokenizer(backend, None, to_plain)
