"""The `remote` backend: a tokenizer behind a server, which is named or else detected."""

import os

from omnitok._remote.backend import RemoteBackend
from omnitok._remote.client import Client, UnreachableError, checked_base_url
from omnitok._remote.keys import Key
from omnitok._remote.servers import HOSTED, SELF_HOSTED, SERVERS, Server
from omnitok.errors import RemoteError, UnsupportedError
from omnitok.tracing import trace

_DEFAULT_SECONDS = 30
_MAX_SECONDS = 86_400
_VERTEX_VARIABLES = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")

#: Detection stops at these statuses, since the server would give them on every other route too.
_CONCLUSIVE = (401, 403, 429, 502, 503, 504)


def connect(
    model: str, base_url: str | None, kind: str | None, key: str | None, timeout: float | None
) -> RemoteBackend:
    """Return the backend for a model on a server. The arguments are `from_pretrained`'s."""
    server = None if kind is None else _named(kind)
    if base_url is None:
        client = _as_its_sdk(server, key, _seconds(timeout))
    else:
        url = checked_base_url(base_url)
        service = next((service for service in HOSTED if service.base_url == url), None)
        variables = service.key_variables if service else ("OMNITOK_API_KEY",)
        client, server = Client(url, Key(key, variables), _seconds(timeout)), server or service
    if server in HOSTED and not model:
        raise ValueError("a hosted service needs the name of a model")
    return RemoteBackend(client, server, model) if server else _detect(client, model)


def _as_its_sdk(service: Server | None, key: str | None, timeout: float) -> Client:
    """Return a client with the address and the key that the service's own SDK would use."""
    if service is None or (address := service.address_in_environment()) is None:
        hosted = ", ".join(service.name for service in HOSTED)
        raise ValueError(f"the remote backend needs a base_url, or one of {hosted} as its server")
    for variable in _VERTEX_VARIABLES if service.name == "gemini" else ():
        if os.environ.get(variable, "").lower() in ("1", "true"):
            raise UnsupportedError(
                f"{variable} sends Google's SDK to Vertex AI, which omnitok cannot ask; load "
                f"vertex_ai/MODEL to count offline, or pass base_url={service.base_url!r}"
            )
    url = checked_base_url(address, service.base_url_variable)
    is_whole = service.name == "openai" and url != service.base_url
    adds_v1 = not is_whole or address.rstrip("/").endswith("/v1")
    return Client(url, Key(key, service.key_variables, service), timeout, adds_v1=adds_v1)


def _detect(client: Client, model: str) -> RemoteBackend:
    failures: dict[str, str] = {}
    for server in SELF_HOSTED:
        backend = RemoteBackend(client, server, model)
        try:
            backend.probe()
        except RemoteError as error:
            if isinstance(error, UnreachableError) or error.status in _CONCLUSIVE:
                raise
            failures.setdefault(str(error), server.name)
        else:
            trace("%s is %s", client.base_url, server.name)
            return backend
    tried = "; ".join(f"as {name}, {failure}" for failure, name in failures.items())
    raise RemoteError(f"{client.base_url} is no server that omnitok can tokenize with: {tried}")


def _named(kind: str) -> Server:
    if kind.lower() not in SERVERS:
        raise ValueError(f"no server is called {kind!r}; choose from {', '.join(SERVERS)}")
    return SERVERS[kind.lower()]


def _seconds(timeout: float | None) -> float:
    if timeout is None:
        return _DEFAULT_SECONDS
    if not isinstance(timeout, int | float):
        raise TypeError(f"timeout must be a number, not {type(timeout).__name__}")
    if not timeout > 0:
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout}")
    return min(timeout, _MAX_SECONDS)
