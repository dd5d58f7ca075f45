"""Maps models to encodings. As in tiktoken, names are case-sensitive and take no provider."""

from omnitok._fallback import catalog
from omnitok.compat.tiktoken.core import Encoding
from omnitok.compat.tiktoken.registry import get_encoding


def _listed(key: str) -> dict[str, str]:
    rows = catalog.table()["encodings"].items()
    return {name: encoding for encoding, row in rows for name in row.get(key, ())}


#: Programs read these two tables, and add their own models to them.
MODEL_TO_ENCODING = _listed("models") | {"gpt2": "gpt2", "gpt-2": "gpt2"}
#: The first prefix that matches decides, so the longer ones come first.
MODEL_PREFIX_TO_ENCODING = dict(sorted(_listed("prefixes").items(), key=lambda row: -len(row[0])))


def encoding_name_for_model(model_name: str) -> str:
    """Return the name of a model's encoding. Raises `KeyError` for an unknown model."""
    if model_name in MODEL_TO_ENCODING:
        return MODEL_TO_ENCODING[model_name]
    for prefix, encoding in MODEL_PREFIX_TO_ENCODING.items():
        if model_name.startswith(prefix):
            return encoding
    raise KeyError(f"no encoding is known for {model_name}; name one with get_encoding")


def encoding_for_model(model_name: str) -> Encoding:
    """Return a model's encoding. Raises `KeyError` for an unknown model."""
    return get_encoding(encoding_name_for_model(model_name))
