"""`Encoding` and the base class of `Tokenizer`, from the extension if there is one.

Stored pickles name this module.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from omnitok._fallback.encoding import BaseTokenizer as BaseTokenizer
    from omnitok._fallback.encoding import Encoding as Encoding
else:
    try:
        from omnitok._native import BaseTokenizer, Encoding
    except ImportError:
        from omnitok._fallback.encoding import BaseTokenizer, Encoding  # noqa: F401
