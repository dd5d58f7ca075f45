"""Builds every method of `Tokenizer` from the few methods that a `Backend` has.

The fallback backends, the client for servers and registered modes all run through this adapter.
"""

import hashlib
import operator
from array import array
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import SupportsIndex

from omnitok._fallback import catalog
from omnitok._fallback.adapter.budget import Budget
from omnitok._fallback.adapter.decoder import StreamDecoder
from omnitok._fallback.adapter.document import Document
from omnitok._fallback.adapter.text import Span, as_str, repaired, spans_before_repair, spans_of
from omnitok.backends.protocol import Backend
from omnitok.backends.vocab import Vocab, unknown_id
from omnitok.errors import UnsupportedError, needs_native

#: Tells apart backends that have no fingerprint of their own.
_SAMPLE = "The naïve fox's 12345 jumps;\n\t中文 😀  def f(x): return x"


class Adapter:
    """Gives a `Backend` the methods of the extension's `Tokenizer`."""

    def __init__(
        self,
        backend: Backend,
        name: str,
        path: str | None = None,
        find_window: Callable[[], int | None] | None = None,
        is_hosted: bool = False,
    ) -> None:
        if not isinstance(backend, Backend):
            raise TypeError(
                f"a {type(backend).__name__} is no backend: it needs encode and decode_bytes"
            )
        self._backend = backend
        self._name = name
        self.path = path
        self.is_hosted = is_hosted
        self._find_window = find_window
        self.engine: str = getattr(backend, "engine", type(backend).__name__)
        self.exact: bool = getattr(backend, "exact", True)

    @property
    def fingerprint(self) -> str:
        own: str | None = getattr(self._backend, "fingerprint", None)
        return own or hashlib.sha256(self.encode_array(_SAMPLE, True, False)).hexdigest()

    @cached_property
    def context_window(self) -> int | None:
        if self._find_window is not None:
            return self._find_window()
        return getattr(self._backend, "context_window", None) or catalog.context_window(self._name)

    @property
    def vocab(self) -> Vocab:
        vocab: Vocab | None = getattr(self._backend, "vocab", None)
        if vocab is None:
            raise UnsupportedError(f"{self.engine} lists no vocabulary; load the model's files")
        return vocab

    def encode(
        self, text: str | bytes, parse_special: bool | None, add_special_tokens: bool
    ) -> tuple[list[int], int]:
        text = as_str(text)
        options = self._options(parse_special, add_special_tokens)
        return list(self._backend.encode(repaired(text), **options)), len(text)

    def encode_array(
        self, text: str | bytes, parse_special: bool | None, add_special_tokens: bool
    ) -> "array[int]":
        return array("I", self.encode(text, parse_special, add_special_tokens)[0])

    def count(self, text: str | bytes, parse_special: bool | None, add_special_tokens: bool) -> int:
        if not hasattr(self._backend, "count"):
            return len(self.encode(text, parse_special, add_special_tokens)[0])
        options = self._options(parse_special, add_special_tokens)
        return operator.index(self._backend.count(repaired(as_str(text)), **options))

    def count_batch(
        self, texts: list[str | bytes], parse_special: bool | None, add_special_tokens: bool
    ) -> list[int]:
        return [self.count(text, parse_special, add_special_tokens) for text in texts]

    def document(
        self, text: str | bytes, parse_special: bool | None, add_special_tokens: bool
    ) -> Document:
        return Document(
            text,
            lambda text: self.count(text, parse_special, add_special_tokens),
            lambda text: self.offsets(text, parse_special, add_special_tokens),
        )

    def offsets(
        self, text: str | bytes, parse_special: bool | None, add_special_tokens: bool
    ) -> list[Span]:
        text = as_str(text)
        find = getattr(self._backend, "offsets", self._offsets_by_decoding)
        options = self._options(parse_special, add_special_tokens)
        return spans_before_repair(text, find(repaired(text), **options))

    def decode(self, ids: Iterable[SupportsIndex], skip_special_tokens: bool) -> str:
        return self.decode_bytes(ids, skip_special_tokens).decode(errors="replace")

    def decode_bytes(self, ids: Iterable[SupportsIndex], skip_special_tokens: bool) -> bytes:
        checked = self._checked(ids)
        try:
            return self._backend.decode_bytes(checked, skip_special_tokens=skip_special_tokens)
        except KeyError as error:
            raise unknown_id(self._name, error.args[0]) from None

    def stream_decoder(
        self, prompt: Iterable[SupportsIndex], skip_special_tokens: bool
    ) -> StreamDecoder:
        may_change = getattr(self._backend, "decoding_may_change", lambda ids: False)
        return StreamDecoder(
            self.decode_bytes, may_change, self._checked(prompt), skip_special_tokens
        )

    def fits(
        self,
        text: str | bytes,
        max_tokens: int,
        parse_special: bool | None,
        add_special_tokens: bool,
    ) -> bool:
        return self._budget(max_tokens, parse_special, add_special_tokens).fits(text)

    def truncate(
        self,
        text: str | bytes,
        max_tokens: int,
        keep: str,
        ellipsis: str,
        parse_special: bool | None,
        add_special_tokens: bool,
    ) -> str:
        if ellipsis:
            raise needs_native("an ellipsis")
        return self._budget(max_tokens, parse_special, add_special_tokens).truncate(text, keep)

    def chunk(
        self,
        text: str | bytes,
        max_tokens: int,
        overlap: int,
        format: str,
        parse_special: bool | None,
        add_special_tokens: bool,
    ) -> list[tuple[Span, int, list[str]]]:
        if format in ("markdown", "code"):
            raise needs_native(f"format={format!r}")
        if format != "text":
            raise ValueError(f'format must be text, markdown or code, not "{format}"')
        chunks = self._budget(max_tokens, parse_special, add_special_tokens).chunk(text, overlap)
        return [(span, count, []) for span, count in chunks]

    def _options(self, parse_special: bool | None, add_special_tokens: bool) -> dict[str, bool]:
        if parse_special is None:
            parse_special = not self.is_hosted
        return {"parse_special": parse_special, "add_special_tokens": add_special_tokens}

    def _budget(
        self, max_tokens: int, parse_special: bool | None, add_special_tokens: bool
    ) -> Budget:
        return Budget(lambda text: self.count(text, parse_special, add_special_tokens), max_tokens)

    def _offsets_by_decoding(self, text: str, **options: bool) -> list[Span]:
        """Work out offsets for a backend that has none. Its tokens must spell the text exactly."""
        tokens = [self.decode_bytes([id], False) for id in self._backend.encode(text, **options)]
        if b"".join(tokens) != text.encode():
            raise UnsupportedError(
                f"{self.engine} gives no offsets, and its tokens do not spell this text exactly; "
                "use the native backend"
            )
        return spans_of(tokens)

    def _checked(self, ids: Iterable[SupportsIndex]) -> list[int]:
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise TypeError(f"ids must be an iterable of int, not {type(ids).__name__}")
        checked = []
        for item in ids:
            try:
                id = operator.index(item)
            except TypeError:
                kind = type(item).__name__
                raise TypeError(f"ids must be an iterable of int, not of {kind}") from None
            if not 0 <= id < 2**32:
                raise unknown_id(self._name, id)
            checked.append(id)
        return checked
