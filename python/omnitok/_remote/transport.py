"""How urllib3 is set up for one server: its proxy, its retries, and a bound on time and size."""

import contextlib
import http.client
import io
import os
import socket
import ssl
import time
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, MaxRetryError

_MAX_IDLE_CONNECTIONS = 8
_MAX_RETRY_AFTER_SECONDS = 30
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class TooLargeError(Exception):
    """A reply is longer than any answer to its request could be."""


class Transport:
    """Posts to one origin, from any thread. A forked child opens connections of its own."""

    def __init__(self, origin: str, timeout: float) -> None:
        self._origin = origin
        self._timeout = timeout
        self._pools: dict[int, urllib3.HTTPConnectionPool] = {}

    def post(self, path: str, body: bytes, headers: Mapping[str, str], max_bytes: int) -> Reply:
        if (process := os.getpid()) not in self._pools:
            self._pools = {process: _pool(self._origin)}
        response = self._pools[process].urlopen(
            "POST",
            path,
            body,
            headers,
            retries=_RETRIES,
            redirect=False,
            assert_same_host=False,
            timeout=self._timeout,
            preload_content=False,
            decode_content=False,
        )
        with contextlib.ExitStack() as stack:
            stack.callback(response.release_conn)
            stack.callback(response.close)
            if (response.length_remaining or 0) > max_bytes:
                raise TooLargeError
            content = bytearray()
            for part in response.stream(decode_content=False):
                content += part
                if len(content) > max_bytes:
                    raise TooLargeError
        return Reply(response.status, response.headers, bytes(content))


class _Retry(urllib3.Retry):
    """Retries a busy server and a dropped connection, but no timeout and no long `Retry-After`."""

    def increment(
        self,
        method: str | None = None,
        url: str | None = None,
        response: urllib3.BaseHTTPResponse | None = None,
        error: Exception | None = None,
        _pool: Any = None,
        _stacktrace: Any = None,
    ) -> Self:
        if error and not isinstance(cause(error), ConnectionResetError | ssl.SSLEOFError):
            raise error
        if response and (self.get_retry_after(response) or 0) > _MAX_RETRY_AFTER_SECONDS:
            raise MaxRetryError(_pool, url)
        retry = super().increment(method, url, response, error, _pool, _stacktrace)
        if response:
            response.close()  # Or urllib3 would read the body, however long it is.
        return retry

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        with contextlib.suppress(InvalidHeader, OverflowError, ValueError):
            return super().get_retry_after(response)
        return None


_RETRIES = _Retry(
    total=3,
    allowed_methods=None,
    status_forcelist=[429, *range(500, 600)],
    backoff_factor=0.5,
    raise_on_status=False,
)


def cause(error: BaseException) -> BaseException:
    """Return the socket's or the parser's error that is wrapped in an error of urllib3."""
    wrapped = [error.__cause__, *error.args] if isinstance(error, HTTPError) else []
    return next((cause(inner) for inner in wrapped if isinstance(inner, BaseException)), error)


def _pool(origin: str) -> urllib3.HTTPConnectionPool:
    manager = urllib3.PoolManager(maxsize=_MAX_IDLE_CONNECTIONS)
    if proxy := _https_proxy(urllib3.util.parse_url(origin)):
        headers = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
        manager = urllib3.ProxyManager(
            proxy._replace(auth=None).url, proxy_headers=headers, maxsize=_MAX_IDLE_CONNECTIONS
        )
    pool = manager.connection_from_url(origin)
    pool.ConnectionCls = type("Connection", (pool.ConnectionCls,), {"response_class": _Response})
    return pool


def _https_proxy(origin: urllib3.util.Url) -> urllib3.util.Url | None:
    """Return the proxy for HTTPS. Plain HTTP gets none, since it would see the key and the text."""
    proxy, host = urllib.request.getproxies().get("https"), origin.host or ""
    if origin.scheme != "https" or host in _LOOPBACK or urllib.request.proxy_bypass(host):
        return None
    return urllib3.util.parse_url(proxy if "//" in proxy else f"http://{proxy}") if proxy else None


class _Response(http.client.HTTPResponse):
    """A reply that must arrive whole within the timeout. urllib3 restarts that with each byte."""

    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_UntilDeadline(sock, self.fp.detach()))


class _UntilDeadline(io.RawIOBase):
    def __init__(self, sock: socket.socket, source: io.RawIOBase) -> None:
        self._socket = sock
        self._source = source
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (seconds_left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(seconds_left)
        return self._source.readinto(buffer)

    def close(self) -> None:
        self._source.close()
        super().close()
