"""Turns another library's exceptions into omnitok's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from omnitok.errors import Error


@contextmanager
def reported_as(kind: type[Error], message: str) -> Iterator[None]:
    """Turn any exception or Rust panic into a `kind`, with the cause at the `{}` of `message`."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) or is_panic(error):
            before, _, after = message.rpartition("{}")
            raise kind(f"{before}{str(error)[:300]}{after}") from error
        raise


def is_panic(error: BaseException) -> bool:
    """Recognize a Rust panic by name, since each extension has its own `PanicException`."""
    return type(error).__name__ == "PanicException"
