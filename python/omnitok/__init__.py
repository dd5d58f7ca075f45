"""Which tokens, and how many? Exactly, and at once.

>>> import omnitok
>>> tokens, num_tokens, num_chars = omnitok.from_pretrained("gpt-4o").encode("Hello, world!")
>>> tokens, num_tokens, num_chars
([13225, 11, 2375, 0], 4, 13)

Importing this package imports only what a first count needs. That rules out `typing`, which
alone takes longer, so the modules on that path define `TYPE_CHECKING` themselves.
"""

from omnitok.encoding import Encoding
from omnitok.loading import from_pretrained
from omnitok.tokenizer import Tokenizer

__all__ = [
    "Chunk",
    "DownloadError",
    "Encoding",
    "Error",
    "FormatError",
    "GrammarError",
    "LimitError",
    "ModelNotFoundError",
    "RemoteError",
    "RequestCount",
    "Tokenizer",
    "UnsupportedError",
    "__version__",
    "from_pretrained",
    "register",
    "tokenize",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from omnitok.chunk import Chunk
    from omnitok.errors import (
        DownloadError,
        Error,
        FormatError,
        GrammarError,
        LimitError,
        ModelNotFoundError,
        RemoteError,
        UnsupportedError,
    )
    from omnitok.loading.modes import register
    from omnitok.openai_api import tokenize
    from omnitok.request import RequestCount

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """The names above, each of which loads on its first use."""
        if name not in __all__:
            raise AttributeError(f"module 'omnitok' has no attribute {name!r}")
        from importlib import import_module

        if name == "__version__":
            value = import_module("importlib.metadata").version("omnitok")
        else:
            homes = {
                "Chunk": "chunk",
                "RequestCount": "request",
                "register": "loading.modes",
                "tokenize": "openai_api",
            }
            value = getattr(import_module(f"omnitok.{homes.get(name, 'errors')}"), name)
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return __all__
