"""Asks one server in JSON, follows its redirects, and turns each failure into an error.

The key is sent in a header to this origin only, and is removed from any reply that is quoted.
"""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from urllib3.exceptions import HTTPError

from omnitok._remote.keys import Key
from omnitok._remote.servers import Server
from omnitok._remote.transport import Reply, TooLargeError, Transport, cause
from omnitok.errors import LimitError, RemoteError
from omnitok.tracing import trace

MAX_REPLY_BYTES = 256 << 20

_MAX_REDIRECTS = 3

_MEANINGS = {
    401: "refused the request; give the right api_key, or set {variables}",
    403: "forbids the request; check what the key may do",
    404: "has no such route or model",
    429: "limits the rate of requests; try again later",
    503: "is not ready, and may be loading a model; try again later",
}


class UnreachableError(RemoteError):
    """No HTTP reply came, so no other route is worth trying."""


class _ReplyLimitError(RemoteError, LimitError):
    """A reply is too large. Callers can catch this as either of its base classes."""


class Client:
    def __init__(self, base_url: str, key: Key, timeout: float, *, adds_v1: bool = True) -> None:
        """Without `adds_v1`, the base URL stands for `/v1` too, as it does in OpenAI's SDK."""
        self.base_url = base_url
        self._key = key
        self._timeout = timeout
        self._adds_v1 = adds_v1
        self._transport = Transport(base_url, timeout)

    def ask(self, server: Server, path: str, request: object, more: Mapping[str, str]) -> Any:
        """Post a request with the extra headers in `more`, and parse the reply."""
        url = self.base_url + (path if self._adds_v1 else path.removeprefix("/v1"))
        headers = {"Content-Type": "application/json", "User-Agent": "omnitok", **server.headers}
        headers |= {**more, **self._key.header(server)}
        body = json.dumps(request, ensure_ascii=False).encode()

        reply = self._follow(url, body, headers)
        if reply.status == 200:
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(reply.body)
        said = self.quoted(reply.body.decode(errors="replace"))
        if reply.status == 200:
            raise RemoteError(f"{url} gave a reply that is not JSON ({said}); is the URL right?")
        variables = " or ".join(self._key.variables)
        meaning = _MEANINGS.get(reply.status, "failed").format(variables=variables)
        raise RemoteError(f"{url} {meaning} (HTTP {reply.status}: {said})", reply.status)

    def quoted(self, said: str) -> str:
        """Return a server's words, made short and safe to show."""
        key = self._key.text()
        escaped = json.dumps(key)[1:-1]
        for form in filter(None, [key, escaped, escaped.replace("/", r"\/"), quote(key, "")]):
            said = said.replace(form, "[key]")
        return repr(" ".join(said[:200].split()))

    def _follow(self, url: str, body: bytes, headers: dict[str, str]) -> Reply:
        """Post a request, and follow redirects that stay within the origin."""
        target = url
        for _ in range(_MAX_REDIRECTS + 1):
            reply = self._post(target, body, headers)
            if not 300 <= reply.status < 400:
                return reply
            location = reply.headers.get("Location", "")
            if not (within := _within_origin(target, location)):
                other = self.quoted(_origin_only(location))
                raise RemoteError(
                    f"{url} redirects to another host, {other}, where omnitok "
                    "sends neither key nor text; if you trust it, make it the base URL",
                    reply.status,
                )
            target = within
        raise RemoteError(f"{url} redirects without end", reply.status)

    def _post(self, url: str, body: bytes, headers: dict[str, str]) -> Reply:
        # A byte of text may come back as a token with its string and its offsets.
        max_bytes = min((1 << 20) + 128 * len(body), MAX_REPLY_BYTES)
        path = urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()
        try:
            reply = self._transport.post(path, body, headers, max_bytes)
        except TooLargeError:
            raise _ReplyLimitError(
                f"{self.base_url} gave a reply that is too large, at more than {max_bytes:,} "
                "bytes; check the URL, or send a long text in parts"
            ) from None
        except HTTPError as error:
            raise UnreachableError(f"{self.base_url} {self._explained(cause(error))}") from None
        trace(
            "POST %s, %d bytes: HTTP %d",
            self.quoted(url.partition("?")[0]),
            len(body),
            reply.status,
        )
        return reply

    def _explained(self, error: BaseException) -> str:
        if isinstance(error, ConnectionRefusedError):
            return "refused the connection; is the server running?"
        if isinstance(error, TimeoutError):
            return f"timed out after {self._timeout:g} s; a longer timeout may help"
        return f"gave no whole HTTP reply ({type(error).__name__}: {self.quoted(str(error))})"


def checked_base_url(base_url: str, what: str = "the base URL") -> str:
    """Return the URL that routes are added to. No error repeats it, since it may hold a key."""
    try:
        url = urlsplit(base_url.strip())
        _origin(url)
    except ValueError:
        raise ValueError(f"{what} has an invalid host or port") from None
    if url.scheme not in ("http", "https") or not url.hostname or " " in url.netloc:
        raise ValueError(f"{what} must be like http://localhost:8080, with http or https")
    if "@" in url.netloc or url.query or url.fragment:
        raise ValueError(f"{what} may have no user, password or query; give a key as api_key")
    path = re.sub(r"/v1(beta)?$", "", url.path.rstrip("/"))
    return f"{url.scheme}://{url.netloc.lower()}{quote(path, safe='/%:@')}"


def _origin(url: SplitResult) -> tuple[str, str | None, int]:
    return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80)


def _origin_only(location: str) -> str:
    """Return only the origin of a redirect, since the rest may hold a signature or a key."""
    with contextlib.suppress(ValueError):
        url = urlsplit(location)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    return "an invalid URL"


def _within_origin(url: str, location: str) -> str | None:
    with contextlib.suppress(ValueError):
        target = urljoin(url, location)
        if _origin(urlsplit(target)) == _origin(urlsplit(url)):
            return target
    return None
