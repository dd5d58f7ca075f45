"""The context window that a model's files state: as the core does."""

import json
from pathlib import Path
from typing import Any

from omnitok._fallback.files import sources
from omnitok.errors import Error

#: transformers writes a huge number where it knows none.
_LIMIT = 1 << 30
_POSITIONS = ["max_position_embeddings", "n_positions", "max_seq_len", "seq_length"]


def window(tokenizer_file: Path) -> int | None:
    """The most tokens that the model takes, by the files beside its tokenizer."""
    model, tokenizer, sentence = (
        _read(tokenizer_file.with_name(f"{prefix}config.json"))
        for prefix in ("", "tokenizer_", "sentence_bert_")
    )
    positions = _length(model, *_POSITIONS) or _length(model.get("text_config"), *_POSITIONS)
    stated = _length(tokenizer, "model_max_length")
    # RoBERTa has two positions that no token can take.
    usable = stated if stated and stated + 2 == positions else None
    return _length(sentence, "max_seq_length") or usable or positions or stated


def _length(config: Any, *keys: str) -> int | None:
    values = map(config.get, keys) if isinstance(config, dict) else ()
    return next((value for value in values if type(value) is int and 0 < value < _LIMIT), None)


def _read(path: Path) -> dict[str, Any]:
    """Any program may have a file of such a name, so one that cannot be read says nothing."""
    try:
        return dict(json.loads(sources.read(path)))
    except (Error, ValueError, TypeError, RecursionError):
        return {}
