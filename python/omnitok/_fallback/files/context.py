"""Finds the context window that a model's files state, by the same rules as the core."""

import json
from pathlib import Path
from typing import Any

from omnitok._fallback.files import sources
from omnitok.errors import Error

#: transformers writes a huge number when it does not know the length.
_LIMIT = 1 << 30
_POSITIONS = ["max_position_embeddings", "n_positions", "max_seq_len", "seq_length"]


def window(tokenizer_file: Path) -> int | None:
    """Read the model's context window from the files beside its tokenizer."""
    model, tokenizer, sentence = (
        _read(tokenizer_file.with_name(f"{prefix}config.json"))
        for prefix in ("", "tokenizer_", "sentence_bert_")
    )
    positions = _positions(model) or _positions(model.get("text_config"))
    stated = _length(tokenizer, "model_max_length")
    # RoBERTa has two positions that no token can take.
    usable = stated if stated and stated + 2 == positions else None
    return _length(sentence, "max_seq_length") or usable or positions or stated


def _positions(model: Any) -> int | None:
    """Return the number of positions that a model was trained for, as extended by any YaRN."""
    if not (trained := _length(model, *_POSITIONS)):
        return None
    match model.get("rope_scaling") or model.get("rope_parameters"):
        case {"factor": int() | float() as factor, **rope} if "yarn" in rope.values():
            stretched = (_length(rope, "original_max_position_embeddings") or trained) * factor
            return int(stretched) if trained < stretched < _LIMIT else trained
    return trained


def _length(config: Any, *keys: str) -> int | None:
    values = map(config.get, keys) if isinstance(config, dict) else ()
    return next((value for value in values if type(value) is int and 0 < value < _LIMIT), None)


def _read(path: Path) -> dict[str, Any]:
    """Read a JSON file. An unreadable one counts as empty, since it may be another program's."""
    try:
        return dict(json.loads(sources.read(path)))
    except (Error, ValueError, TypeError, RecursionError):
        return {}
