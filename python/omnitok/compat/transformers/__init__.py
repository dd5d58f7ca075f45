"""Puts omnitok under transformers' tokenizers. They give the same answers, sooner."""

from __future__ import annotations

import functools
import warnings
from typing import Any, TypeVar

from omnitok.loading.backend import native_failure

__all__ = ["accelerate", "install"]

T = TypeVar("T")


def accelerate(tokenizer: T) -> T:
    """Make a tokenizer encode and decode through omnitok, and return that same tokenizer.

    It takes a tokenizer of transformers, or a `tokenizers.Tokenizer`. Whatever omnitok does not
    run stays with the original code.

        tokenizer = accelerate(AutoTokenizer.from_pretrained("google-bert/bert-base-uncased"))

    Raises:
        TypeError: It is not a tokenizer of either library.
    """
    import tokenizers

    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if isinstance(backend, tokenizers.Tokenizer):
        if accelerator := _attach(backend):
            accelerator.find_engine()
    elif not hasattr(tokenizer, "convert_tokens_to_ids"):
        raise TypeError(
            "accelerate takes a tokenizer of transformers or a tokenizers.Tokenizer, "
            f"not {type(tokenizer).__name__}"
        )
    return tokenizer


@functools.cache
def install() -> None:
    """Accelerate every tokenizer that transformers loads or unpickles from now on.

        omnitok.compat.transformers.install()
        tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")

    Raises:
        ImportError: transformers is not installed.
    """
    import transformers

    base: Any = transformers.PreTrainedTokenizerFast
    initialize = base.__init__

    @functools.wraps(initialize)
    def initialize_and_attach(self: Any, *args: Any, **options: Any) -> None:
        initialize(self, *args, **options)
        _attach(self._tokenizer)

    def restore_and_attach(self: Any, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _attach(self._tokenizer)

    base.__init__, base.__setstate__ = initialize_and_attach, restore_and_attach


def _attach(backend: Any) -> Any:
    """Return the backend's accelerator, or warn and return None if it cannot have one."""
    import tokenizers

    obstacle = native_failure()
    if type(backend) is not tokenizers.Tokenizer or not hasattr(backend, "__dict__"):
        obstacle = f"omnitok does not know this backend, with tokenizers {tokenizers.__version__}"
    if obstacle is not None:
        warnings.warn(f"{obstacle}, so the tokenizer is not accelerated", RuntimeWarning, 3)
        return None
    from omnitok.compat.transformers.accelerator import attach

    return attach(backend)


def __dir__() -> list[str]:
    return __all__
