"""Which tokens, and how many? Exactly, and at once.

>>> import omnitok
>>> tokens, num_tokens, num_chars = omnitok.from_pretrained("gpt-4o").encode("Hello, world!")
>>> tokens, num_tokens, num_chars
([13225, 11, 2375, 0], 4, 13)

Importing this package imports only what a first count needs. That rules out `typing`, which
alone takes longer, so the modules on that path define `TYPE_CHECKING` themselves.
"""

from omnitok.chunk import Chunk
from omnitok.encoding import Encoding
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
from omnitok.loading import from_pretrained
from omnitok.openai_api import tokenize
from omnitok.registry import register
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
    "Tokenizer",
    "UnsupportedError",
    "from_pretrained",
    "register",
    "tokenize",
]
