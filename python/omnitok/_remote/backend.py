"""Encodes and decodes through a server. An option means the same on every server, or is refused."""

import json
import re
from functools import cached_property
from itertools import islice, takewhile
from typing import Any, NoReturn
from urllib.parse import quote

from omnitok._fallback.adapter.text import repaired
from omnitok._remote.client import Client
from omnitok._remote.servers import Route, Server, Slot
from omnitok.errors import LimitError, RemoteError, UnsupportedError

_PROBE = "Hello"
_SHOWN_PARTS = 200


class RemoteBackend:
    def __init__(self, client: Client, server: Server, model: str) -> None:
        self._client = client
        self._server = server
        provider, *rest = re.split("[/:]", model, maxsplit=1)
        self.model = rest[0] if rest and provider.lower() in server.providers else model
        self.engine = server.name
        # A service that only counts is not exact, since it includes the overhead of a chat.
        self.exact = server.encode is not None
        self.fingerprint = server.name

    def encode(self, text: str, *, parse_special: bool, add_special_tokens: bool) -> list[int]:
        server, route = self._server, self._server.encode
        if route is None:
            raise UnsupportedError(f"{server.name} gives counts and no ids; use count")
        if not parse_special and self._always_parses:
            self._refuse("parse_special=False")
        if add_special_tokens and not (route.takes(Slot.ADD_SPECIAL) or server.always_adds_special):
            self._refuse("add_special_tokens=True")
        if server.max_chars is not None and len(text) > server.max_chars:
            raise LimitError(f"{server.name} takes at most {server.max_chars} characters at once")
        if server.stops_at_nul and "\0" in text:
            self._refuse("way to read past U+0000")

        if not text and not add_special_tokens:
            return []
        if not text and server.refuses_empty:
            return [id for side in self._framing for id in side]
        ids = self._ids(route, self._ask_ids(route, text, parse_special, add_special_tokens))
        if server.always_adds_special and not add_special_tokens:
            before, after = self._framing
            ids = ids[len(before) : len(ids) - len(after)]
        if text and not ids:
            self._reject(route, "no tokens for a text that is not empty", ids)
        return ids

    def count(self, text: str, **options: bool) -> int:
        route = self._server.count
        if route is None:
            return len(self.encode(text, **options))
        if not text:
            return 0
        return self._count_in(route, self._ask(route, {Slot.TEXT: text}))

    def ask_count(self, route: Route, fields: dict[str, Any]) -> int:
        """Send a route's request with these fields added, and return the count in the reply."""
        return self._count_in(route, self._ask(route, {}, fields))

    def ask_text(self, route: Route, fields: dict[str, Any]) -> str:
        """Send a route's request with these fields added, and return the text in the reply."""
        reply = self._ask(route, {}, fields)
        if not isinstance(text := _answer(route, reply), str):
            self._reject(route, "no text", reply)
        return repaired(text)

    def decode_bytes(self, ids: list[int], *, skip_special_tokens: bool) -> bytes:
        route, skip = self._server.decode, bool(skip_special_tokens)
        if route is None:
            self._refuse("decoding")
        can_skip = route.takes(Slot.SKIP_SPECIAL, Slot.KEEP_SPECIAL)
        if skip and not (can_skip or self._server.always_skips_special):
            self._refuse("skip_special_tokens=True")
        if (limit := self._server.max_ids) is not None and len(ids) > limit:
            raise LimitError(f"{self.engine} decodes at most {limit} ids at once")
        if not ids:
            return b""
        values = {Slot.IDS: ids, Slot.SKIP_SPECIAL: skip, Slot.KEEP_SPECIAL: not skip}
        reply = self._ask(route, values)
        text = _answer(route, reply)
        if not isinstance(text, str) or (route.answers and reply.get("success") is False):
            self._reject(route, "no text", reply)
        return repaired(text).encode()

    def decoding_may_change(self, ids: list[int]) -> bool:
        """Return whether the text ends in U+FFFD, which may be a character that is unfinished."""
        if self._server.drops_broken_chars:
            self._refuse("stream decoding")
        return self.decode_bytes(ids, skip_special_tokens=False).decode().endswith("\ufffd")

    def offsets(self, text: str, **options: bool) -> NoReturn:
        self._refuse("offsets")

    def probe(self) -> None:
        """Raise `RemoteError` unless the server answers as its `Server` row describes."""
        route, distinct_field = self._server.encode, self._server.distinct_field
        if route is None:
            self._refuse("detection")
        reply = self._ask_ids(route, _PROBE, True, False)
        if not self._ids(route, reply):
            self._reject(route, "no tokens for a text that is not empty", reply)
        if distinct_field is not None and distinct_field not in reply:
            self._reject(route, f"no {distinct_field}", reply)

    @cached_property
    def _always_parses(self) -> bool:
        """Whether the server always parses special tokens. If in doubt, try the text of its BOS."""
        route = self._server.encode
        if route is None or not route.takes(Slot.PARSE_SPECIAL):
            return True
        if not self._server.may_always_parse:
            return False
        bos = self._ids(route, self._ask_ids(route, "", True, True))[:1]
        string = self.decode_bytes(bos, skip_special_tokens=False).decode()
        if not string:
            return False
        return bos[0] in self._ids(route, self._ask_ids(route, string, False, False))

    @cached_property
    def _framing(self) -> tuple[list[int], list[int]]:
        """The special tokens that the server puts before a text, and after it."""
        assert self._server.encode is not None
        reply = self._ask_ids(self._server.encode, _PROBE, True, True)
        ids = self._ids(self._server.encode, reply)
        if self._server.refuses_empty:
            tokens = _answer(self._server.encode, reply)
            is_special = [token.get("start") == token.get("stop") for token in tokens]
        else:
            alone = self._ids(
                self._server.encode, self._ask_ids(self._server.encode, "", True, True)
            )
            is_special = [id in alone for id in ids]
        if all(is_special):
            self._reject(self._server.encode, "no token that covers the text", reply)
        before, after = (len([*takewhile(bool, side)]) for side in (is_special, is_special[::-1]))
        return ids[:before], ids[len(ids) - after :]

    def _ask_ids(self, route: Route, text: str, parse: bool, add: bool) -> Any:
        values = {Slot.TEXT: text, Slot.PARSE_SPECIAL: bool(parse), Slot.ADD_SPECIAL: bool(add)}
        return self._ask(route, values)

    def _ask(
        self, route: Route, values: dict[Slot, Any], fields: dict[str, Any] | None = None
    ) -> Any:
        request = route.filled({**values, Slot.MODEL: self.model or None})
        request |= fields or {}
        return self._client.ask(self._server, self._path(route), request, route.headers)

    def _count_in(self, route: Route, reply: Any) -> int:
        count = _answer(route, reply)
        if type(count) is not int or count <= 0:
            self._reject(route, "no tokens for a text that is not empty", reply)
        return count

    def _ids(self, route: Route, reply: Any) -> list[int]:
        ids = _answer(route, reply)
        if isinstance(ids, list) and not route.answers:
            ids = [token.get("id") if isinstance(token, dict) else None for token in ids]
        if not (isinstance(ids, list) and all(type(id) is int and 0 <= id < 2**32 for id in ids)):
            self._reject(route, "no list of ids", reply)
        return ids

    def _path(self, route: Route) -> str:
        return route.path.format(model=quote(self.model.removeprefix("models/"), safe=""))

    def _reject(self, route: Route, fault: str, reply: object) -> NoReturn:
        # Encode only the start of the reply, which may be huge or nested to the parser's limit.
        said = "".join(islice(json.JSONEncoder().iterencode(reply), _SHOWN_PARTS))
        url = self._client.base_url + self._path(route)
        raise RemoteError(f"{url} answered with {fault} ({self._client.quoted(said)})")

    def _refuse(self, what: str) -> NoReturn:
        raise UnsupportedError(f"{self.engine} has no {what}; load the model's files instead")


def _answer(route: Route, reply: Any) -> Any:
    if route.is_batch:
        return reply[0] if isinstance(reply, list) and len(reply) == 1 else None
    if not route.answers:
        return reply
    fields = reply if isinstance(reply, dict) else {}
    return next((fields[name] for name in route.answers if name in fields), None)
