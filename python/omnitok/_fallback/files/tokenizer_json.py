"""A tokenizer.json of any pipeline: its content, its added tokens and its vocabulary."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from omnitok._fallback.files import sources
from omnitok.backends import alphabet
from omnitok.backends.vocab import Vocab
from omnitok.errors import Error, FormatError, UnsupportedError

BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")
_ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
_FLAGS = ("special", "normalized", "lstrip", "rstrip", "single_word")
_LISTS = ("normalizers", "pretokenizers", "processors", "decoders")


class TokenizerJson:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self.fingerprint = hashlib.sha256(content).hexdigest()
        self.content = _parse(path, content)
        if not isinstance(self.content.get("model"), dict):
            raise UnsupportedError(
                f"{path} is no tokenizer.json; any other JSON format {sources.NEEDS_NATIVE}"
            )
        with self.reading():
            self.model: dict[str, Any] = self.content["model"]
            listed = self.model["vocab"]
            is_scored = isinstance(listed, list)
            #: The model's own tokens, as they are spelled.
            self.ids: dict[str, int] = (
                {token: id for id, (token, _) in enumerate(listed)} if is_scored else listed
            )
            if not all(type(id) is int and 0 <= id < 2**32 for id in self.ids.values()):
                raise ValueError("an id is not a whole number of 32 bits")
            if lacking := self._configured_tokens():
                self.content["added_tokens"] = [*(self.content.get("added_tokens") or ()), *lacking]
            self.added = self._number_added(len(listed))
            self.is_byte_level = any(step["type"] == "ByteLevel" for step in self.steps("decoder"))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report a field that is missing, or is of the wrong type, as the file's fault."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise FormatError(f"{self.path} is not a valid tokenizer.json: {error!r}") from error

    def steps(self, stage: str) -> list[dict[str, Any]]:
        """Return the steps of one stage of the pipeline, with nested sequences flattened."""
        return list(_flatten(self.content.get(stage)))

    def vocab(self) -> Vocab:
        with self.reading():
            added = {token["content"]: token["id"] for token in self.added}
            ids = self.ids | added
            tokens = {id: self._bytes(string) for string, id in self.ids.items()}
            return Vocab(
                tokens | {id: text.encode() for text, id in added.items()},
                spellings={id: string for string, id in ids.items()},
                added=added,
                special={t["content"]: t["id"] for t in self.added if t.get("special")},
                **self._special_ids(ids),
            )

    def _configured_tokens(self) -> list[dict[str, Any]]:
        """Return the added tokens that only the configuration has, in the order of their ids."""
        config = self._beside("special_tokens_map.json") | self._beside("tokenizer_config.json")
        named = [config.get(f"{role}_token") for role in _ROLES]
        listed = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
        named += listed.values() if isinstance(listed, dict) else listed
        special = [{"content": t} if isinstance(t, str) else t for t in named if t]
        special_texts = {token["content"] for token in special}
        numbered = config.get("added_tokens_decoder") or {
            id: {"content": text, "normalized": text not in special_texts}
            for text, id in self._beside("added_tokens.json").items()
        }
        tokens = {token["content"] for token in self.content.get("added_tokens") or ()}
        lacking: dict[str, dict[str, Any]] = {}
        for token in [*(numbered[id] for id in sorted(numbered, key=int)), *special]:
            if (text := token["content"]) not in tokens:
                flags = {flag: bool(token.get(flag)) for flag in _FLAGS}
                flags["special"] |= text in special_texts
                lacking.setdefault(text, {"id": 0, "content": text, **flags})
        return list(lacking.values())

    def _number_added(self, next_id: int) -> list[dict[str, Any]]:
        """Number the added tokens as `tokenizers` does: after the model's, ignoring stated ids."""
        added: dict[str, dict[str, Any]] = {}
        for token in self.content.get("added_tokens") or ():
            text = token["content"]
            if text:
                id = added[text]["id"] if text in added else self.ids.get(text, next_id)
                added[text] = {**token, "id": id}
                next_id = max(next_id, id + 1)
        return list(added.values())

    def _bytes(self, string: str) -> bytes:
        if self.is_byte_level:
            return alphabet.read(string) or string.encode()
        match self.content.get("decoder"):
            case {"type": "WordPiece", "prefix": prefix}:
                goes_on = string.startswith(prefix)
                return (string.removeprefix(prefix) if goes_on else f" {string}").encode()
            case {"type": "BPEDecoder", "suffix": suffix}:
                return string.replace(suffix, " ").encode()
        if byte := BYTE_TOKEN.fullmatch(string):
            return bytes.fromhex(byte[1])
        return string.replace("▁", " ").encode()

    def _special_ids(self, ids: dict[str, int]) -> dict[str, int | None]:
        """Look up `bos_id` and the like in the tokenizer's settings, its model, or config.json."""
        named = self._beside("special_tokens_map.json") | self._beside("tokenizer_config.json")
        numbered = {}
        with suppress(Error):  # Any program may have a file of this name.
            numbered = self._beside("config.json")
        special_ids = {}
        for role in ("bos", "eos", "pad", "unk"):
            token = named.get(f"{role}_token") or self.model.get(f"{role}_token") or ""
            stated = [
                ids.get(token["content"] if isinstance(token, dict) else token),
                self.model.get(f"{role}_id"),
                numbered.get(f"{role}_token_id"),
            ]
            special_ids[f"{role}_id"] = next((id for id in stated if isinstance(id, int)), None)
        return special_ids

    def _beside(self, file: str) -> dict[str, Any]:
        path = self.path.with_name(file)
        content = _parse(path, sources.read(path)) if path.is_file() else {}
        return {key: value for key, value in content.items() if value is not None}


def _parse(path: Path, content: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError, RecursionError) as error:
        raise FormatError(f"{path} is not a JSON object ({error}); is it cut off?") from error


def _flatten(step: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if step is not None and step["type"] != "Sequence":
        yield step
    elif step is not None:
        for key in _LISTS:
            for inner in step.get(key, ()):
                yield from _flatten(inner)
