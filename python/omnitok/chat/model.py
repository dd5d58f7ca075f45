"""What a model's files say about its chats. They are read once for each tokenizer."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from omnitok import _catalog
from omnitok._fallback.files import sources
from omnitok.errors import FormatError, UnsupportedError

if TYPE_CHECKING:
    from omnitok.tokenizer import Tokenizer

#: The most that the file of a template or a script may have.
MAX_CODE_BYTES = 4 << 20

_LOCAL_BACKENDS = ("native", "tiktoken", "python")
#: Each overrides those before it.
_CONFIG_FILES = ("special_tokens_map.json", "chat_template.json", "tokenizer_config.json")

_known: WeakKeyDictionary[Tokenizer, Model] = WeakKeyDictionary()


@dataclass(eq=False)
class Model:
    name: str
    mode: str = "hf"
    openai_encoding: str | None = None
    path: Path | None = None
    """The vocabulary's file."""
    templates: dict[str, str] = field(default_factory=dict)
    """By name. Most models have only `default`."""
    tokens: dict[str, str] = field(default_factory=dict)
    """The variables such as `bos_token` that a template may use."""
    listed_tokens: list[str] = field(default_factory=list)
    """The special tokens that the configuration lists, and gives no role."""

    @staticmethod
    def of(tok: Tokenizer) -> Model:
        if tok not in _known:
            _known[tok] = _read(tok)
        return _known[tok]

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

    def text_beside(self, file: str, max_bytes: int = sources.MAX_FILE_BYTES) -> str | None:
        """A file in the vocabulary's folder, whatever its encoding and its line ends."""
        if self.path is None or not (path := self.path.parent / file).is_file():
            return None
        return _text(path, max_bytes)


def _read(tok: Tokenizer) -> Model:
    reference = tok._reference
    model = Model(reference.shown())
    if tok.backend == "remote":
        raise UnsupportedError(
            f"a server does not tell the chat format of {model.name!r}; load the model's files"
        )
    own = None
    if tok._backend.path is not None:
        model.path = Path(tok._backend.path)
        info = getattr(tok._backend, "info", None)
        model.mode = info.mode if info else reference.options.get("mode", "hf")
        own = info.templates.get("default") if info else None
    elif tok.backend in _LOCAL_BACKENDS and (entry := _catalog.find(reference.name)):
        model.openai_encoding = entry.encoding

    config: dict[str, Any] = {}
    if model.path is not None and not sources.is_gguf(model.path):
        config = _config(model)
        model.templates = _templates(model, model.path.parent, config.get("chat_template"))
    if own is not None:
        model.templates["default"] = own
    model.tokens, model.listed_tokens = _tokens(tok, config), _listed_tokens(config)
    return model


def _config(model: Model) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for file in _CONFIG_FILES:
        try:
            content = json.loads(model.text_beside(file) or "{}")
        except (ValueError, RecursionError) as error:
            raise FormatError(f"the {file} of {model.name!r} is not JSON: {error}") from None
        for key, value in content.items() if isinstance(content, dict) else ():
            config[key] = config.get(key) if value is None else value
    return config


def _templates(model: Model, folder: Path, listed: object) -> dict[str, str]:
    only = [{"name": "default", "template": listed}]
    entries: list[Any] = listed if isinstance(listed, list) else only
    templates = {
        str(entry.get("name")): entry["template"]
        for entry in entries
        if isinstance(entry, dict) and isinstance(entry.get("template"), str)
    }
    if (default := model.text_beside("chat_template.jinja", MAX_CODE_BYTES)) is not None:
        templates = {"default": default}
    more = folder.glob("additional_chat_templates/*.jinja")
    return templates | {path.stem: _text(path, MAX_CODE_BYTES) for path in more}


def _tokens(tok: Tokenizer, config: dict[str, Any]) -> dict[str, str]:
    named: dict[str, Any] = {}
    for role in ("bos", "eos", "pad", "unk"):
        id = getattr(tok.vocab, f"{role}_id")
        if id is not None and id < len(tok.vocab):
            named[f"{role}_token"] = tok.vocab.token(id)
    # A null here counts: Qwen has an id for BOS in `config.json`, and no `bos_token`.
    named |= {key: value for key, value in config.items() if key.endswith("_token")}
    if isinstance(extra := config.get("extra_special_tokens"), dict):
        named |= extra
    texts = {key: _content(token) for key, token in named.items()}
    return {key: text for key, text in texts.items() if isinstance(text, str)}


def _listed_tokens(config: dict[str, Any]) -> list[str]:
    listed = config.get("extra_special_tokens")
    if not isinstance(listed, list):
        listed = config.get("additional_special_tokens")
    texts = map(_content, listed if isinstance(listed, list) else ())
    return [text for text in texts if isinstance(text, str)]


def _content(token: object) -> object:
    return token.get("content") if isinstance(token, dict) else token


def _text(path: Path, max_bytes: int) -> str:
    # Not `sources.read`, to which a template that starts with `<` is a web page.
    return sources.read_utf8(path, max_bytes).decode(errors="replace").replace("\r\n", "\n")
