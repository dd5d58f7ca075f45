"""Tracing, on the `omnitok` logger. It shows where requests go, and never a key or a text."""

import functools
import logging
import os

_logger = logging.getLogger("omnitok")


def trace(message: str, *arguments: object) -> None:
    """Log at the debug level, which `OMNITOK_DEBUG` switches on."""
    if os.environ.get("OMNITOK_DEBUG", "").lower() not in ("", "0", "false", "no", "off"):
        _switch_on()
    _logger.debug(message, *arguments)


@functools.cache
def _switch_on() -> None:
    _logger.setLevel(logging.DEBUG)
    if not _logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("omnitok: %(message)s"))
        _logger.addHandler(handler)
