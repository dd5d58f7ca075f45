"""Which encoding a model uses. As in tiktoken, a name's case matters and it has no provider."""

from omnitok import _catalog
from omnitok.compat.tiktoken.core import Encoding
from omnitok.compat.tiktoken.registry import get_encoding


def encoding_name_for_model(model_name: str) -> str:
    """The name of a model's encoding. An unknown model is a `KeyError`."""
    if model_name in ("gpt2", "gpt-2"):
        return "gpt2"
    encoding = _catalog.encoding_of_model(model_name)
    if encoding is None:
        raise KeyError(f"no encoding is known for {model_name}; name one with get_encoding")
    return encoding


def encoding_for_model(model_name: str) -> Encoding:
    """A model's encoding. An unknown model is a `KeyError`."""
    return get_encoding(encoding_name_for_model(model_name))
