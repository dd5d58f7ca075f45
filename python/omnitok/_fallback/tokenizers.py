"""The `tokenizers` backend: any tokenizer.json, on Hugging Face's library, 0.23 or 1.x."""

import json
import secrets
from functools import cached_property
from typing import Any

import tokenizers

from omnitok._fallback.adapter.text import Span
from omnitok._fallback.faults import reported_as
from omnitok._fallback.files.tokenizer_json import BYTE_TOKEN, TokenizerJson
from omnitok.backends.vocab import Vocab, joined
from omnitok.errors import FormatError, UnsupportedError

_FAILED = "tokenizers failed on this input ({}); choose the native backend"


class TokenizersBackend:
    engine = "tokenizers"

    def __init__(self, file: TokenizerJson) -> None:
        self._file = file
        self.fingerprint = file.fingerprint
        with file.reading():
            # On every backend, a token's offsets include its spaces.
            for step in file.steps("post_processor"):
                if "trim_offsets" in step:
                    step["trim_offsets"] = False
        self._parsing = self._open(file.content)
        self._is_compiled = not hasattr(self._parsing, "encode_special_tokens")

    @cached_property
    def vocab(self) -> Vocab:
        return self._file.vocab()

    def encode(self, text: str, *, parse_special: bool, add_special_tokens: bool) -> list[int]:
        return list(self._encode(text, parse_special, add_special_tokens).ids)

    def offsets(self, text: str, *, parse_special: bool, add_special_tokens: bool) -> list[Span]:
        if self._is_compiled:
            raise UnsupportedError("tokenizers 1 has no offsets; use 0.23, or the native backend")
        encoding = self._encode(text, parse_special, add_special_tokens)
        spans = list(encoding.offsets)
        # The library gives trailing special tokens the offset 0, so move them to the text's end.
        for index, sequence in reversed(list(enumerate(encoding.sequence_ids))):
            if sequence is not None:
                break
            spans[index] = (len(text), len(text))
        return spans

    def decode_bytes(self, ids: list[int], *, skip_special_tokens: bool) -> bytes:
        # The library passes over unknown ids, and has no way to give part of a character.
        spelled = joined(self.vocab, ids, skip_special_tokens)
        if self._file.is_byte_level:
            return spelled
        with reported_as(UnsupportedError, _FAILED):
            return str(self._parsing.decode(ids, skip_special_tokens=skip_special_tokens)).encode()

    def decoding_may_change(self, ids: list[int]) -> bool:
        """Return True after a byte token, since one broken character spoils a whole run of them."""
        return any(BYTE_TOKEN.fullmatch(self.vocab.token(id)) for id in ids[-1:])

    def _encode(self, text: str, parse_special: bool, add_special_tokens: bool) -> Any:
        options = {"add_special_tokens": bool(add_special_tokens)}
        if self._is_compiled:
            options["encode_special_tokens"] = not parse_special
        tokenizer = self._parsing if parse_special else self._not_parsing
        with reported_as(UnsupportedError, _FAILED):
            return tokenizer.encode(text, **options)

    @cached_property
    def _not_parsing(self) -> Any:
        """A second tokenizer, for text whose special tokens are not parsed."""
        with self._file.reading():
            content = _without_control_tokens(self._file)
        tokenizer = self._open(content)
        if not self._is_compiled:  # In 0.23 this is a setting, and not an argument.
            tokenizer.encode_special_tokens = True
        return tokenizer

    def _open(self, fields: dict[str, Any]) -> Any:
        content = json.dumps({**fields, "padding": None, "truncation": None})
        with reported_as(FormatError, f"tokenizers cannot read {self._file.path}: {{}}"):
            tokenizer: Any = tokenizers.Tokenizer.from_str(content)
            return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _without_control_tokens(file: TokenizerJson) -> dict[str, Any]:
    """Return the file's content with a model that cannot choose a special token.

    Unigram can choose the token `<s>` for the text `<s>` even when special tokens are not parsed.
    Removing the token would move other ids, so it gets a random name that no text has.
    """
    special = [token for token in file.added if token.get("special") and len(token["content"]) > 1]
    control = [token for token in special if token["content"] in file.ids]
    names = {token["content"]: secrets.token_hex(16) for token in control}
    model = dict(file.model)
    if isinstance(vocab := model["vocab"], list):
        model["vocab"] = [(names.get(text, text), score) for text, score in vocab]
    else:
        model["vocab"] = {names.get(text, text): id for text, id in vocab.items()}
    if model.get("unk_token") in names:
        model["unk_token"] = names[model["unk_token"]]
    if "merges" in model:
        prefix = model.get("continuing_subword_prefix") or ""
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"])
        model["merges"] = [
            (left, right)
            for left, right in pairs
            if names.keys().isdisjoint((left, right, left + right.removeprefix(prefix)))
        ]
    added = [
        token | {"content": names.get(token["content"], token["content"])} for token in file.added
    ]
    # The tokens are added last under their old names, so they are still matched but left as text.
    return {**file.content, "model": model, "added_tokens": added + control}
