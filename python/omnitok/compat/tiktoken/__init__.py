"""A drop-in for tiktoken: `from omnitok.compat import tiktoken` is the only line to change."""

from omnitok.compat.tiktoken.core import Encoding
from omnitok.compat.tiktoken.model import encoding_for_model, encoding_name_for_model
from omnitok.compat.tiktoken.registry import get_encoding, list_encoding_names

__all__ = [
    "Encoding",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
]


def __dir__() -> list[str]:
    return __all__
