"""The encodings that are known by name."""

from omnitok import _catalog
from omnitok.compat.tiktoken.core import Encoding

_encodings: dict[str, Encoding] = {}


def list_encoding_names() -> list[str]:
    """The names that `get_encoding` takes."""
    return ["gpt2", *_catalog.table()["encodings"]]


def get_encoding(encoding_name: str) -> Encoding:
    """The one `Encoding` of this name. Anything else is a `ValueError`."""
    if not isinstance(encoding_name, str) or encoding_name not in list_encoding_names():
        known = ", ".join(list_encoding_names())
        raise ValueError(f"Unknown encoding {encoding_name}. Choose from {known}.")
    known_one = _encodings.get(encoding_name)
    return known_one or _encodings.setdefault(encoding_name, Encoding._built_in(encoding_name))
