"""Turns another library's exceptions into omnitok's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from omnitok.errors import Error


@contextmanager
def reported_as(kind: type[Error], message: str) -> Iterator[None]:
    """Turn any exception, and any panic in Rust, into a `kind` with its cause at `{}`."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) or is_panic(error):
            before, _, after = message.rpartition("{}")
            raise kind(f"{before}{str(error)[:300]}{after}") from error
        raise


def is_panic(error: BaseException) -> bool:
    """Each extension has a PanicException of its own, which is no Exception."""
    return type(error).__name__ == "PanicException"
