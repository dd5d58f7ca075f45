"""The name and options that a tokenizer was loaded by, to find it again and to pickle it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Reference:
    """A name, with those options of `from_pretrained` that were given. It holds no API key."""

    __slots__ = ("is_path", "name", "options", "path")

    def __init__(self, name: str, is_path: bool, options: dict[str, Any]) -> None:
        self.name = name
        self.is_path = is_path
        self.options = options
        path = os.path.expanduser(name) if name.startswith("~") and "\0" not in name else name
        #: The local path that the name refers to, if any. The catalog may still take priority.
        self.path = _absolute(path) if os.path.exists(path) else None

    def shown(self) -> str:
        """Return the name for messages and displays. A URL loses its password and its query."""
        scheme, is_url, _ = self.name.partition("://")
        if not is_url:
            return self.name
        try:
            from omnitok._native import shown_name
        except ImportError:
            return f"{scheme}://..."
        return shown_name(self.name)

    def key(self) -> str:
        """Return a text that is equal for references that ask for the same thing."""
        return repr((self.name, self.is_path, self.path, self.options))


def _absolute(path: str) -> str:
    # `abspath` would wrongly resolve `link/..` to the folder that holds the link.
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
