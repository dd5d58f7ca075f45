"""What the chat formats need of a tokenizer. No file is read here: the backend has done that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from omnitok.encoding import Encoding
from omnitok.errors import UnsupportedError
from omnitok.reference import Reference


class Tokenizer(Protocol):
    """The part of `omnitok.Tokenizer` that chats use. That class is a layer above this package."""

    _reference: Reference

    @property
    def _backend(self) -> Any: ...
    @property
    def name(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def exact(self) -> bool: ...
    @property
    def vocab(self) -> Any: ...
    def __hash__(self) -> int: ...
    def encode(self, text: str, *, parse_special: bool = True) -> Encoding: ...
    def count(self, text: str, *, parse_special: bool = True) -> int: ...
    def offsets(self, text: str, *, parse_special: bool = True) -> list[tuple[int, int]]: ...


class ModelInfo(Protocol):
    """The core's `ModelInfo`, or what a fallback backend reads in its place."""

    @property
    def mode(self) -> str: ...
    @property
    def encoding(self) -> str | None: ...
    @property
    def base_vocab_size(self) -> int | None: ...
    @property
    def templates(self) -> Mapping[str, str]: ...
    @property
    def named_tokens(self) -> Mapping[str, str | None]: ...
    @property
    def listed_tokens(self) -> Sequence[str]: ...
    @property
    def deepseek_script(self) -> str | None: ...


_models: WeakKeyDictionary[Tokenizer, Model] = WeakKeyDictionary()


@dataclass(eq=False)
class Model:
    """A model's chat settings, converted to Python objects once for each tokenizer."""

    name: str
    info: ModelInfo
    templates: Mapping[str, str]
    """By name. Most models have only `default`."""
    tokens: dict[str, str]
    """The variables such as `bos_token` that a template may use."""

    @staticmethod
    def of(tok: Tokenizer) -> Model:
        if tok not in _models:
            name, info = tok._reference.shown(), _info(tok)
            _models[tok] = Model(name, info, info.templates, _token_variables(tok, info))
        return _models[tok]

    def template(self, asked: object, *, has_tools: bool) -> str | None:
        """The source of the template to use. `asked` is a name, a source or `None`."""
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


def _info(tok: Tokenizer) -> ModelInfo:
    if tok.backend == "native":
        info: ModelInfo = tok._backend.info
        return info
    if tok.backend == "remote":
        raise UnsupportedError(
            f"a server does not tell the chat format of {tok._reference.shown()!r}; "
            "load the model's files"
        )
    from omnitok._fallback.files.info import FallbackInfo

    return FallbackInfo(tok._reference, tok.backend, tok._backend.path)


def _token_variables(tok: Tokenizer, info: ModelInfo) -> dict[str, str]:
    tokens: dict[str, str | None] = {}
    for name in ("bos", "eos", "pad", "unk"):
        id = getattr(tok.vocab, f"{name}_id")
        if id is not None and id < len(tok.vocab):
            tokens[f"{name}_token"] = tok.vocab.token(id)
    # A null in the configuration wins: Qwen has an id for BOS, and no `bos_token`.
    tokens.update(info.named_tokens)
    return {name: token for name, token in tokens.items() if token is not None}
