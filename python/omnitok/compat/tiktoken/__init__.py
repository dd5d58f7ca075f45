"""Replaces tiktoken. Import it from `omnitok.compat`, or call `install()` for other code."""

import sys

from omnitok.compat.tiktoken import core, load, model, registry
from omnitok.compat.tiktoken.core import Encoding
from omnitok.compat.tiktoken.model import encoding_for_model, encoding_name_for_model
from omnitok.compat.tiktoken.registry import get_encoding, list_encoding_names

__all__ = [
    "Encoding",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "install",
    "list_encoding_names",
]

#: The release of tiktoken that this stands in for.
__version__ = "0.14.0"


def install() -> None:
    """Make `import tiktoken` give this package from now on, and likewise its submodules.

    It warns if tiktoken itself has been imported, since whatever imported it goes on using it.
    """
    package, earlier = sys.modules[__name__], sys.modules.get("tiktoken")
    submodules = {"core": core, "load": load, "model": model, "registry": registry}
    sys.modules.update({f"tiktoken.{name}": module for name, module in submodules.items()})
    sys.modules["tiktoken"] = package
    if earlier is not None and earlier is not package:
        import warnings

        warnings.warn(
            "the real tiktoken was imported before install(), and the modules that imported it "
            "still use it; call install() before you import them",
            RuntimeWarning,
            stacklevel=2,
        )


def __dir__() -> list[str]:
    return __all__
