"""HTTP to one origin: connections that are used again, and a bound on time and size."""

import base64
import contextlib
import http.client
import os
import socket
import ssl
import time
import urllib.request
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple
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
        try:
            connection.request("POST", path, body, headers)
            sock = connection.sock
            with connection.getresponse() as response:
                content = _read(response, sock, deadline, max_bytes)
        except BaseException:
            connection.close()
            raise
        if response.will_close or len(self._idle) >= _MAX_IDLE:
            connection.close()
        else:
            sock.settimeout(self._timeout)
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


def _read(
    response: http.client.HTTPResponse, sock: socket.socket, deadline: float, max_bytes: int
) -> bytes:
    content = bytearray()
    while not response.isclosed() and response.length != 0:
        if len(content) + (response.length or 0) > max_bytes:
            raise TooLargeError
        if (seconds_left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        sock.settimeout(seconds_left)
        content += response.read1(1 << 16)
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)
    return bytes(content)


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
