"""The `remote` backend: a tokenizer behind a server, which is named or else detected."""

from omnitok._remote.backend import RemoteBackend
from omnitok._remote.client import Client, UnreachableError, checked_base_url
from omnitok._remote.servers import HOSTED, SELF_HOSTED, SERVERS, Server
from omnitok.errors import RemoteError
from omnitok.tracing import trace

_DEFAULT_SECONDS = 30
_MAX_SECONDS = 86_400

#: These say nothing of what kind of server it is, and would be the answer to every other route.
_CONCLUSIVE = (401, 403, 429, 502, 503, 504)


def connect(
    model: str, base_url: str | None, kind: str | None, key: str | None, timeout: float | None
) -> RemoteBackend:
    """The backend for a model on a server. The arguments are those of `from_pretrained`."""
    server = None if kind is None else _named(kind)
    if base_url is None and server is not None:
        base_url = server.base_url
    if base_url is None:
        hosted = ", ".join(service.name for service in HOSTED)
        raise ValueError(f"the remote backend needs a base_url, or one of {hosted} as its server")
    url = checked_base_url(base_url)

    # A service's own variables are read for its own host alone.
    service = next((service for service in HOSTED if service.base_url == url), None)
    variables = service.key_variables if service else ("OMNITOK_API_KEY",)
    client = Client(url, key, variables, _seconds(timeout))

    server = server or service
    if server in HOSTED and not model:
        raise ValueError("a hosted service needs the name of a model")
    return RemoteBackend(client, server, model) if server else _detect(client, model)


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
