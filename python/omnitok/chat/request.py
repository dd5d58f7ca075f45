"""Counts and trims a whole request, by the catalog's rules, a chat template or a server."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from omnitok.chat import framing, prompt
from omnitok.chat.body import native_copy, plain_copy
from omnitok.chat.conversation import Chat, listed
from omnitok.chat.copying import MAX_VALUES
from omnitok.chat.model import Model, Tokenizer
from omnitok.errors import LimitError, UnsupportedError
from omnitok.request import RequestCount

if TYPE_CHECKING:
    from omnitok._native import Request

#: The fields of a body that a server such as vLLM hands to the template.
_TEMPLATE_FIELDS = (
    "add_generation_prompt",
    "continue_final_message",
    "documents",
    "reasoning_effort",
)


def count_request(tok: Tokenizer, body: object, skip_unknown: bool) -> RequestCount:
    return _count(tok, _read(tok, body), skip_unknown)


def trim_request(
    tok: Tokenizer, body: object, max_tokens: int, skip_unknown: bool
) -> dict[str, Any]:
    request, trimmed = _read(tok, body), plain_copy(body)

    def count(key: str, kept: list[int] | None) -> int:
        shorter = request if kept is None else native_copy(_with_items(trimmed, key, kept))
        return _count(tok, shorter, skip_unknown).total

    if _has_rules(tok):
        key, kept = request.trim(tok._backend, max_tokens, skip_unknown)
    else:
        key, kept = request.trim_by(max_tokens, tok.backend == "remote", count)
    return _with_items(trimmed, key, kept)


def count_messages(
    tok: Tokenizer,
    messages: Iterable[object],
    *,
    tools: Iterable[object] | None = None,
    parse_special: bool = False,
    **options: Any,
) -> int:
    """The number of tokens in the prompt, the opening of the reply included."""
    if tok.backend == "remote":
        body = _body(messages, tools, {"chat_template_kwargs": options or None})
        for key in options.keys() & {"add_generation_prompt", "continue_final_message"}:
            body[key] = options.pop(key)
        return _count(tok, _read(tok, body), False).total

    encoding = Model.of(tok).info.encoding
    is_hosted = _has_rules(tok) or encoding in framing.ENCODINGS
    if options.get("chat_template") is not None or not is_hosted:
        opens_reply = not options.get("continue_final_message")
        options = {"add_generation_prompt": opens_reply, **options}
        return len(prompt.ids(tok, Chat.read(messages, tools, options), parse_special))

    if unknown := sorted(options.keys() - {"add_generation_prompt", "chat_template"}):
        raise TypeError(
            f"{tok.name!r} has no chat template to take the option {unknown[0]!r}; "
            "count_request takes a whole request"
        )
    opens_reply = bool(options.get("add_generation_prompt", True))
    if _has_rules(tok):
        request = native_copy(_body(messages, tools, {"add_generation_prompt": opens_reply}))
        return request.count(tok._backend, False, parse_special)[0]
    return framing.count(tok, Chat.read(messages, tools, {}), opens_reply, parse_special)


def _read(tok: Tokenizer, body: object) -> Request:
    if tok.backend not in ("native", "remote"):
        raise UnsupportedError(
            f"requests need the native backend or a server, and {tok._reference.shown()!r} has "
            f"the backend {tok.backend!r}; count_messages works there"
        )
    return native_copy(body)


def _has_rules(tok: Tokenizer) -> bool:
    return tok.backend == "native" and tok._backend.info.bills_requests


def _count(tok: Tokenizer, request: Request, skip_unknown: bool) -> RequestCount:
    if _has_rules(tok):
        total, exact, parts, skipped = request.count(tok._backend, skip_unknown, False)
        return RequestCount(tok.name, total, exact, skipped, parts.rows)
    count = _by_server if tok.backend == "remote" else _by_template
    total, skipped, rows = count(tok, request, skip_unknown)
    return RequestCount(tok._reference.shown(), total, not skipped, skipped, rows)


#: A total, the paths of what it leaves out, and a function that gives its parts.
_Counted = tuple[int, list[str], Callable[[], list[tuple[str, str, str, int]]]]


def _by_server(tok: Tokenizer, request: Request, skip_unknown: bool) -> _Counted:
    from omnitok._remote import requests

    total, skipped = requests.count(tok._backend._backend, request, skip_unknown)
    return total, skipped, lambda: request.server_parts(total, tok.name).rows()


def _by_template(tok: Tokenizer, request: Request, skip_unknown: bool) -> _Counted:
    converted, skipped = request.for_template(skip_unknown)
    given = json.loads(request.json())
    body = given if converted is None else json.loads(converted)
    variables = given.get("chat_template_kwargs") or {}
    if not isinstance(variables, dict):
        raise TypeError(f"chat_template_kwargs must be an object, not {type(variables).__name__}")
    options = {
        "add_generation_prompt": not given.get("continue_final_message"),
        **{key: given[key] for key in _TEMPLATE_FIELDS if given.get(key) is not None},
        **variables,
        # A template is a program, and a body is not trusted to bring one.
        "chat_template": None,
    }
    chat = Chat.read(body["messages"], body.get("tools") or None, options)
    # The same body goes to many models, so an option that this one never reads is no mistake.
    total = len(prompt.ids(tok, chat, parse_special=False, warns=False))

    def rows() -> list[tuple[str, str, str, int]]:
        shows_tools = not chat.tools or prompt.shows_tools(tok, chat)
        return request.template_parts(total, tok._backend, shows_tools).rows()

    return total, skipped, rows


def _body(messages: object, tools: object, more: Mapping[str, object]) -> dict[str, object]:
    tools = None if tools is None else _bounded(tools, "tools")
    return {"messages": _bounded(messages, "messages"), "tools": tools, **more}


def _bounded(items: object, where: str) -> list[object]:
    """The items of any iterable, which may never end."""
    taken = list(itertools.islice(listed(items, where), MAX_VALUES + 1))
    if len(taken) > MAX_VALUES:
        raise LimitError(f"{where} has more than {MAX_VALUES:,} values; shorten it")
    return taken


def _with_items(body: dict[str, Any], key: str, kept: list[int] | None) -> dict[str, Any]:
    """The body with a new list of these of its items, or of all."""
    if not isinstance(items := body.get(key), list | tuple):
        return body
    return {**body, key: list(items) if kept is None else [items[index] for index in kept]}
