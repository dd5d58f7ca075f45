"""HTTP to one origin: connections that are used again, and a bound on time and size."""

import base64
import contextlib
import http.client
import io
import os
import socket
import ssl
import time
import urllib.request
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, cast
from urllib.parse import SplitResult, unquote, urlsplit

_MAX_IDLE = 8
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

#: Connections that wait for use, after the process that opened them.
_Idle = list[tuple[int, http.client.HTTPConnection]]


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class TooLargeError(Exception):
    """A reply is longer than any answer to its request could be."""


class Connections:
    """Safe across threads and `fork`: a connection is with one caller, in the process it began."""

    def __init__(self, origin: SplitResult, timeout: float) -> None:
        self._origin = origin
        self._timeout = timeout
        self._idle: _Idle = []
        weakref.finalize(self, _close_all, self._idle)

    def post(self, path: str, body: bytes, headers: Mapping[str, str], max_bytes: int) -> Reply:
        while connection := self._take_idle():
            # The server may have closed it while it waited.
            with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
                return self._exchange(connection, path, body, headers, max_bytes)
        return self._exchange(self._open(), path, body, headers, max_bytes)

    def _exchange(
        self,
        connection: http.client.HTTPConnection,
        path: str,
        body: bytes,
        headers: Mapping[str, str],
        max_bytes: int,
    ) -> Reply:
        deadline = time.monotonic() + self._timeout

        def respond(sock: socket.socket, **options: Any) -> http.client.HTTPResponse:
            return http.client.HTTPResponse(cast(socket.socket, _Wire(sock, deadline)), **options)

        connection.response_class = cast(type[http.client.HTTPResponse], respond)
        try:
            connection.request("POST", path, body, headers)
            with connection.getresponse() as response:
                content = _read(response, max_bytes)
        except BaseException:
            connection.close()
            raise
        if response.will_close or len(self._idle) >= _MAX_IDLE:
            connection.close()
        else:
            connection.sock.settimeout(self._timeout)
            self._idle.append((os.getpid(), connection))
        return Reply(response.status, response.headers, content)

    def _take_idle(self) -> http.client.HTTPConnection | None:
        with contextlib.suppress(IndexError):
            while True:
                process, connection = self._idle.pop()
                if process == os.getpid():
                    return connection
                connection.close()
        return None

    def _open(self) -> http.client.HTTPConnection:
        host, timeout = self._origin.hostname or "", self._timeout
        if self._origin.scheme == "http":
            # Never through a proxy, which would see the key and the text.
            return http.client.HTTPConnection(host, self._origin.port or 80, timeout=timeout)
        port, proxy = self._origin.port or 443, _https_proxy(host)
        address = (proxy.hostname or "", proxy.port or 80) if proxy else (host, port)
        connection = http.client.HTTPSConnection(*address, timeout=timeout, context=self._tls)
        if proxy:
            connection.set_tunnel(host, port, _proxy_headers(proxy))
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


class _Wire(io.RawIOBase):
    """A socket's input until a deadline. Its own timeout would start again with each byte."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self._socket = sock
        self._input = sock.makefile("rb", buffering=0)
        self._deadline = deadline

    def makefile(self, mode: str) -> io.BufferedReader:
        """All that `HTTPResponse` asks of a socket."""
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (seconds_left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(seconds_left)
        return self._input.readinto(buffer)

    def close(self) -> None:
        self._input.close()
        super().close()


def _read(response: http.client.HTTPResponse, max_bytes: int) -> bytes:
    if (response.length or 0) > max_bytes:
        raise TooLargeError
    content = response.read(max_bytes + 1) if response.length is None else response.read()
    if len(content) > max_bytes:
        raise TooLargeError
    return content


def _https_proxy(host: str) -> SplitResult | None:
    proxy = urllib.request.getproxies().get("https")
    if not proxy or host in _LOOPBACK or urllib.request.proxy_bypass(host):
        return None
    return urlsplit(proxy if "//" in proxy else f"//{proxy}")


def _proxy_headers(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    credentials = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return {"Proxy-Authorization": f"Basic {base64.b64encode(credentials).decode()}"}


def _close_all(idle: _Idle) -> None:
    for _, connection in idle:
        connection.close()
