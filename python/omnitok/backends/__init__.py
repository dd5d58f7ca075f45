"""Exports the two types that are needed to write a backend that replaces the extension.

The extension has every method that `Tokenizer` calls. Any other backend has the few of `Backend`,
and an `Adapter` supplies the rest.
"""

from omnitok.backends.protocol import Backend
from omnitok.backends.vocab import Vocab

__all__ = ["Backend", "Vocab"]


def __dir__() -> list[str]:
    return __all__
