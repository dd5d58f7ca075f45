"""What a model's files say about its chats, whichever backend loaded it."""

from __future__ import annotations

from functools import cached_property

from omnitok.errors import UnsupportedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from omnitok._fallback.files.info import FallbackInfo
    from omnitok._native import ModelInfo
    from omnitok.reference import Reference


class Model:
    """A model's chat settings. Each is converted to Python objects when it is first needed."""

    def __init__(self, reference: Reference, backend_name: str, backend: Any) -> None:
        self.name = reference.shown()
        self._reference, self._backend_name, self._backend = reference, backend_name, backend

    @cached_property
    def info(self) -> ModelInfo | FallbackInfo:
        """The settings as the backend read them."""
        if self._backend_name == "native":
            info: ModelInfo = self._backend.info
            return info
        if self._backend_name == "remote":
            raise UnsupportedError(
                f"a server does not tell the chat format of {self.name!r}; load the model's files"
            )
        from omnitok._fallback.files.info import FallbackInfo

        return FallbackInfo(self._reference, self._backend_name, self._backend.path)

    @cached_property
    def templates(self) -> Mapping[str, str]:
        """The templates by name. Most models have only `default`."""
        return self.info.templates

    @cached_property
    def tokens(self) -> dict[str, str]:
        """The variables such as `bos_token` that a template may use."""
        vocab, tokens = self._backend.vocab, {}
        for name in ("bos", "eos", "pad", "unk"):
            id = getattr(vocab, f"{name}_id")
            if id is not None and id < len(vocab):
                tokens[f"{name}_token"] = vocab.token(id)
        # A null in the configuration wins: Qwen has an id for BOS, and no `bos_token`.
        tokens.update(self.info.named_tokens)
        return {name: token for name, token in tokens.items() if token is not None}

    def template(self, asked: object, *, has_tools: bool) -> str | None:
        """Choose a template and return its source. `asked` is a name, a source or `None`."""
        if isinstance(asked, str):
            return self.templates.get(asked, asked)
        if asked is not None:
            raise TypeError(f"chat_template must be str, not {type(asked).__name__}")
        if has_tools and "tool_use" in self.templates:
            return self.templates["tool_use"]
        if self.templates and "default" not in self.templates:
            raise ValueError(
                f"{self.name!r} has no default chat template; pass one of "
                f"{sorted(self.templates)} as chat_template"
            )
        return self.templates.get("default")
