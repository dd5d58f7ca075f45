"""What a model's files say about its chats. They are read once for each tokenizer."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from omnitok.backends import catalog
from omnitok.backends.files import sources
from omnitok.errors import FormatError, UnsupportedError

if TYPE_CHECKING:
    from omnitok.tokenizer import Tokenizer

_BACKENDS_WITH_FILES = ("tiktoken", "tokenizers", "python")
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

    def text_beside(self, file: str) -> str | None:
        """A file in the vocabulary's folder, whatever its encoding and its line ends."""
        if self.path is None or not (path := self.path.parent / file).is_file():
            return None
        return _text(path)


def _read(tok: Tokenizer) -> Model:
    reference = tok._reference
    model = Model(reference.shown())
    if tok.backend == "remote":
        raise UnsupportedError(
            f"a server does not tell the chat format of {model.name!r}; load the model's files"
        )
    if tok.backend != "native" and tok.backend not in _BACKENDS_WITH_FILES:
        own = None
    elif entry := None if reference.is_path else catalog.find(reference.name):
        model.openai_encoding = entry.encoding
        own = None
    elif tok.backend == "native":
        native: Any = tok._backend
        model.mode, model.path, own = native.mode, Path(native.path), native.chat_template
    else:
        keys = reference.options.keys() & {"mode", "revision", "download_dir"}
        model.path = sources.find(reference, **{key: reference.options[key] for key in keys})
        model.mode, own = reference.options.get("mode", "hf"), None

    config: dict[str, Any] = {}
    if model.path is not None and not _is_gguf(model.path):
        config = _config(model)
        model.templates = _templates(model, model.path.parent, config.get("chat_template"))
    if own is not None:
        model.templates["default"] = own
    model.tokens = _tokens(tok, config)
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
    if (default := model.text_beside("chat_template.jinja")) is not None:
        templates = {"default": default}
    more = folder.glob("additional_chat_templates/*.jinja")
    return templates | {path.stem: _text(path) for path in more}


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
    texts = {k: v.get("content") if isinstance(v, dict) else v for k, v in named.items()}
    return {key: text for key, text in texts.items() if isinstance(text, str)}


def _is_gguf(path: Path) -> bool:
    return _bytes(path, 4) == b"GGUF"


def _text(path: Path) -> str:
    # Not `sources.read`, to which a template that starts with `<` is a web page.
    content = _bytes(path)
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return content.decode(encoding, errors="replace").replace("\r\n", "\n")


def _bytes(path: Path, count: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise FormatError(f"{path} cannot be read: {error.strerror}") from error
