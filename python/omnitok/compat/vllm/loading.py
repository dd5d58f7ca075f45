"""vLLM's ways to ask for a tokenizer."""

import os
import warnings
from typing import Any

from omnitok.compat.vllm.tokenizer import TokenizerLike

# A prompt's end matters most to a model that continues it, and its start to one that embeds it.
_TRUNCATION_SIDES = {"generate": "left", "draft": "left", "pooling": "right"}

#: vLLM's modes that read transformers' files, and differ from `hf` only in how it renders a chat.
_READ_AS_HF = (
    "cohere",
    "deepseek_v4",
    "deepseek_v41",
    "glm5_next",
    "hy_v4",
    "inkling",
    "kimi_k3",
    "qwen4",
)
_MODES = {"omnitok": "auto", **dict.fromkeys(_READ_AS_HF, "hf")}


def get_tokenizer(
    name: str | os.PathLike[str],
    *args: Any,
    tokenizer_cls: Any = None,
    tokenizer_mode: str = "auto",
    runner_type: str = "generate",
    trust_remote_code: bool = False,
    revision: str | None = None,
    download_dir: str | None = None,
    **options: Any,
) -> Any:
    """Load a `TokenizerLike` for any name that `omnitok.from_pretrained` takes.

    Args:
        name: A model, a repository, a file or a folder.
        tokenizer_cls: A class whose `from_pretrained` is called instead, whatever the mode.
        tokenizer_mode: omnitok's `mode`, or one of vLLM's.
        runner_type: `generate` and `draft` truncate on the left and `pooling` on the right,
            unless `truncation_side` is given.
        options: These, and the other arguments, go to `from_pretrained`.
    """
    if "truncation_side" not in options:
        if runner_type not in _TRUNCATION_SIDES:
            known = ", ".join(_TRUNCATION_SIDES)
            raise ValueError(f"runner_type must be one of {known}, not {runner_type!r}")
        options["truncation_side"] = _TRUNCATION_SIDES[runner_type]
    if tokenizer_mode == "slow":
        if options.get("use_fast"):
            raise ValueError("use_fast contradicts tokenizer_mode='slow'; drop one of them")
        options["use_fast"] = False
    if tokenizer_cls is None:
        tokenizer_cls = TokenizerLike
        options["mode"] = _MODES.get(tokenizer_mode, tokenizer_mode)

    tokenizer = tokenizer_cls.from_pretrained(
        name,
        *args,
        trust_remote_code=trust_remote_code,
        revision=revision,
        download_dir=download_dir,
        **options,
    )
    if not getattr(tokenizer, "is_fast", True):
        warnings.warn(f"{os.fspath(name)!r} runs on a slow tokenizer", stacklevel=2)
    return tokenizer


def tokenizer_from_config(config: Any, **options: Any) -> Any:
    """Load the tokenizer for a vLLM `ModelConfig`, or return None for `skip_tokenizer_init`."""
    if getattr(config, "skip_tokenizer_init", False):
        return None
    configured: dict[str, Any] = {
        "runner_type": getattr(config, "runner_type", "generate"),
        "tokenizer_mode": getattr(config, "tokenizer_mode", "auto"),
        "revision": getattr(config, "tokenizer_revision", None),
        "trust_remote_code": getattr(config, "trust_remote_code", False),
    }
    return get_tokenizer(config.tokenizer, **configured | options)
