"""A model's chat settings for the fallback backends: their counterpart of the core's `ModelInfo`.

Each file is read when it is first needed.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from omnitok._fallback import catalog
from omnitok._fallback.files import sources
from omnitok._fallback.files.tokenizer_json import TokenizerJson
from omnitok.errors import FormatError
from omnitok.reference import Reference

#: The size limit for a template or a script.
MAX_CODE_BYTES = 4 << 20


class FallbackInfo:
    """Reads the settings from the folder of `path`, the vocabulary's file, if there is one."""

    def __init__(self, reference: Reference, backend: str, path: str | None) -> None:
        self._name = reference.shown()
        self._path = Path(path) if path else None
        self.mode: str = reference.options.get("mode", "hf") if path else "hf"
        is_built_in = path is None and backend in ("tiktoken", "python")
        entry = catalog.find(reference.name) if is_built_in else None
        self.encoding = entry.encoding if entry else None

    @cached_property
    def base_vocab_size(self) -> int | None:
        if self._path is None or not (content := sources.read(self._path)).startswith(b"{"):
            return None
        return len(TokenizerJson(self._path, content).model["vocab"])

    @cached_property
    def templates(self) -> dict[str, str]:
        stated = self._config.get("chat_template")
        entries = stated if isinstance(stated, list) else [{"name": "default", "template": stated}]
        templates = {
            str(entry.get("name")): entry["template"]
            for entry in entries
            if isinstance(entry, dict) and isinstance(entry.get("template"), str)
        }
        if (default := self._text("chat_template.jinja", MAX_CODE_BYTES)) is not None:
            templates = {"default": default}
        folder = "additional_chat_templates"
        for file in self._path.parent.glob(f"{folder}/*.jinja") if self._path else ():
            templates[file.stem] = self._text(f"{folder}/{file.name}", MAX_CODE_BYTES) or ""
        return templates

    @cached_property
    def named_tokens(self) -> dict[str, str | None]:
        named = {key: value for key, value in self._config.items() if key.endswith("_token")}
        if isinstance(extra := self._config.get("extra_special_tokens"), dict):
            named |= extra
        return {key: _content(token) for key, token in named.items()}

    @cached_property
    def listed_tokens(self) -> list[str]:
        listed = self._config.get("extra_special_tokens")
        if not isinstance(listed, list):
            listed = self._config.get("additional_special_tokens")
        texts = map(_content, listed if isinstance(listed, list) else ())
        return [text for text in texts if text is not None]

    @cached_property
    def deepseek_script(self) -> str | None:
        return self._text(sources.DEEPSEEK_SCRIPT, MAX_CODE_BYTES)

    @cached_property
    def _config(self) -> dict[str, Any]:
        config: dict[str, Any] = {}
        # Each overrides those before it.
        for file in ("special_tokens_map.json", "chat_template.json", "tokenizer_config.json"):
            try:
                content = json.loads(self._text(file, sources.MAX_FILE_BYTES) or "{}")
            except (ValueError, RecursionError) as error:
                raise FormatError(f"the {file} of {self._name!r} is not JSON: {error}") from None
            for key, value in content.items() if isinstance(content, dict) else ():
                config[key] = config.get(key) if value is None else value
        return config

    def _text(self, file: str, max_bytes: int) -> str | None:
        """Read a file in the vocabulary's folder, and normalize its encoding and its line ends."""
        if self._path is None or not (path := self._path.parent / file).is_file():
            return None
        # `sources.read` would mistake a template that starts with `<` for a web page.
        return sources.read_utf8(path, max_bytes).decode(errors="replace").replace("\r\n", "\n")


def _content(token: object) -> str | None:
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) else None
