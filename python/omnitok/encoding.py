"""`Encoding` and the base class of `Tokenizer`, from the extension if there is one.

Stored pickles name this module.
"""

__all__ = ["BaseTokenizer", "Encoding"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from omnitok._fallback.encoding import BaseTokenizer, Encoding
else:
    try:
        from omnitok._native import BaseTokenizer, Encoding
    except ImportError:
        from omnitok._fallback.encoding import BaseTokenizer, Encoding
