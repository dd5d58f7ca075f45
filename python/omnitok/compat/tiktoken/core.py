"""tiktoken's `Encoding`. Special tokens follow its rules here, and omnitok encodes the rest."""

from __future__ import annotations

import base64
import functools
import operator
import re
import tempfile
from collections.abc import Collection, Sequence
from collections.abc import Set as AbstractSet
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from omnitok import Tokenizer, _catalog, choosing, from_pretrained
from omnitok._adapter.text import spans_of
from omnitok.reference import Reference

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    from omnitok.compat.tiktoken.unstable import Completer

Allowed = Literal["all"] | AbstractSet[str]
Disallowed = Literal["all"] | Collection[str]

_NONE: frozenset[str] = frozenset()


class Encoding:
    """A tokenizer of ranks, with tiktoken's methods and exceptions.

    A batch runs on all cores, whatever `num_threads` says.
    """

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        highest = max([*mergeable_ranks.values(), *special_tokens.values()])
        token_count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == token_count == highest + 1:
            raise AssertionError(f"there are {token_count} tokens, with ids up to {highest}")
        tokenizer = _from_ranks(mergeable_ranks, pat_str, special_tokens)
        self._set(name, tokenizer, pat_str, special_tokens, is_built_in=False)
        self._mergeable_ranks = mergeable_ranks

    @classmethod
    def _built_in(cls, name: str) -> Encoding:
        encoding = "r50k_base" if name == "gpt2" else name
        special_tokens = _catalog.special_tokens(_catalog.table()["encodings"][encoding])
        tokenizer = from_pretrained(encoding, backend=_backend())
        self = cls.__new__(cls)
        self._set(name, tokenizer, _catalog.pattern(encoding), special_tokens, is_built_in=True)
        return self

    def _set(
        self,
        name: str,
        tokenizer: Tokenizer,
        pattern: str,
        special_tokens: dict[str, int],
        *,
        is_built_in: bool,
    ) -> None:
        self.name = name
        self.max_token_value = len(tokenizer.vocab) - 1
        self.special_tokens_set = set(special_tokens)
        self._tokenizer = tokenizer
        self._is_built_in = is_built_in
        self._all_special = frozenset(special_tokens)
        self._special_ids = frozenset(special_tokens.values())
        # tiktoken's users read these two and `_mergeable_ranks` to extend an encoding.
        self._pat_str = pattern
        self._special_tokens = special_tokens

    @property
    def n_vocab(self) -> int:
        return self.max_token_value + 1

    @property
    def eot_token(self) -> int:
        return self._special_tokens["<|endoftext|>"]

    def is_special_token(self, token: int) -> bool:
        if not isinstance(token, int):
            raise AssertionError(f"token must be int, not {type(token).__name__}")
        return token in self._special_ids

    def token_byte_values(self) -> list[bytes]:
        """The bytes of every ordinary token, sorted."""
        return sorted(self._mergeable_ranks)

    def encode_ordinary(self, text: str) -> list[int]:
        """The text's ids, with the text of special tokens taken for ordinary text."""
        return self._tokenizer.encode(_checked(text), parse_special=False).tokens

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """The text's ids.

        The text of an allowed special token is that token, and that of a disallowed one is a
        `ValueError`. That of any other is ordinary text.
        """
        ids: list[int] = []
        for index, part in enumerate(self._parts(text, allowed_special, disallowed_special)):
            if index % 2:
                ids.append(self._special_tokens[part])
            elif ids:
                ids += self.encode_ordinary(part)
            else:
                ids = self.encode_ordinary(part)
        return ids

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> npt.NDArray[np.uint32]:
        """`encode`, as an array."""
        import numpy as np

        if len(self._parts(text, allowed_special, disallowed_special)) == 1:
            return np.asarray(self._tokenizer.encode_array(text, parse_special=False), np.uint32)
        ids = self.encode(text, allowed_special=allowed_special, disallowed_special=())
        return np.array(ids, np.uint32)

    def encode_ordinary_batch(self, text: list[str], *, num_threads: int = 8) -> list[list[int]]:
        """`encode_ordinary` for each text."""
        _check_threads(num_threads)
        encodings = self._tokenizer.encode_batch(map(_checked, text), parse_special=False)
        return [encoding.tokens for encoding in encodings]

    def encode_batch(
        self,
        text: list[str],
        *,
        num_threads: int = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        """`encode` for each text."""
        texts = [self._parts(one, allowed_special, disallowed_special) for one in text]
        ordinary = [part for parts in texts for part in parts[::2]]
        encoded = iter(self.encode_ordinary_batch(ordinary, num_threads=num_threads))
        batch = []
        for parts in texts:
            ids = next(encoded)
            for special in parts[1::2]:
                ids += [self._special_tokens[special], *next(encoded)]
            batch.append(ids)
        return batch

    def encode_with_unstable(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> tuple[list[int], list[list[int]]]:
        """The ids that more text would not change, and each way that the rest could begin."""
        last_part = self._parts(text, allowed_special, disallowed_special)[-1]
        ids = self.encode(text, allowed_special=allowed_special, disallowed_special=())
        return self._completer.complete(ids, last_part)

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """The id of one token, ordinary or special. Anything else is a `KeyError`."""
        token = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        if not isinstance(token, bytes):
            raise TypeError(f"a token must be str or bytes, not {type(token).__name__}")
        id = self._tokenizer.vocab.id(token)
        if id is None:
            id = self._special_tokens.get(token.decode(errors="surrogateescape"))
        if id is None:
            raise KeyError(token)
        return id

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        """The bytes that the ids spell. An unknown id is a `KeyError`."""
        # tiktoken takes bytes for a sequence of ids, and takes no iterator.
        if not hasattr(tokens, "__getitem__") or isinstance(tokens, dict):
            raise TypeError(f"tokens must be a sequence, not {type(tokens).__name__}")
        try:
            return self._tokenizer.decode_bytes([*tokens] if isinstance(tokens, bytes) else tokens)
        except ValueError as error:
            if not all(0 <= operator.index(id) < 2**32 for id in tokens):
                raise OverflowError(str(error)) from None
            raise KeyError(str(error)) from None

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """The text that the ids spell. `errors` is that of `bytes.decode`."""
        return self.decode_bytes(tokens).decode(errors=errors)

    def decode_single_token_bytes(self, token: int) -> bytes:
        return self.decode_bytes([token])

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        return [self.decode_bytes([token]) for token in tokens]

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """The text, which must be valid UTF-8, and the character in which each token starts."""
        parts = self.decode_tokens_bytes(tokens)
        return b"".join(parts).decode(), [start for start, _ in spans_of(parts)]

    def decode_batch(
        self, batch: Sequence[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        _check_threads(num_threads)
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(
        self, batch: Sequence[Sequence[int]], *, num_threads: int = 8
    ) -> list[bytes]:
        _check_threads(num_threads)
        return [self.decode_bytes(tokens) for tokens in batch]

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from omnitok.compat.tiktoken.registry import get_encoding

        if self._is_built_in:
            return get_encoding, (self.name,)
        make = functools.partial(
            Encoding,
            pat_str=self._pat_str,
            mergeable_ranks=self._mergeable_ranks,
            special_tokens=self._special_tokens,
        )
        return make, (self.name,)

    @functools.cached_property
    def _mergeable_ranks(self) -> dict[bytes, int]:
        vocab = self._tokenizer.vocab
        ordinary = (id for id in range(len(vocab)) if id not in self._special_ids)
        return {token: id for id in ordinary if (token := vocab.token_bytes(id))}

    @functools.cached_property
    def _completer(self) -> Completer:
        from omnitok.compat.tiktoken.unstable import Completer

        return Completer(self)

    def _parts(self, text: str, allowed: Allowed, disallowed: Disallowed) -> list[str]:
        """The text in turns of ordinary text and an allowed special token."""
        everything = self._all_special
        if allowed == "all":
            allowed = everything
        elif not isinstance(allowed, AbstractSet):
            raise TypeError(f'allowed_special must be a set or "all", not {allowed!r}')
        if disallowed == "all":
            disallowed = everything - allowed if allowed else everything
        if disallowed and (found := _finder(frozenset(disallowed)).search(text)):
            raise ValueError(
                f"Encountered text corresponding to disallowed special token {found[0]!r}.\n"
                "Put it in allowed_special to encode it as that token, or pass "
                "disallowed_special=() to encode it as ordinary text."
            )
        parsed = allowed if allowed is everything else everything & allowed
        return _finder(frozenset(parsed)).split(text) if parsed else [_checked(text)]


@functools.lru_cache(maxsize=128)
def _finder(tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(tokens, key=len, reverse=True)))})")


def _backend() -> str:
    """One of omnitok's own engines: a drop-in that ran on tiktoken would have its faults."""
    return "python" if choosing.forced() == "python" or choosing.native_failure() else "native"


def _from_ranks(ranks: dict[bytes, int], pattern: str, special: dict[str, int]) -> Tokenizer:
    """A tokenizer that the memo does not hold, since its file is gone once it is read."""
    lines = (b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    options = {"backend": _backend(), "pattern": pattern, "special_tokens": dict(special)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mergeable_ranks.tiktoken")
        path.write_bytes(b"".join(lines))
        reference = Reference(str(path), True, options)
        return Tokenizer(reference, *choosing.load(reference, None, refresh=False, api_key=None))


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"text must be str, not {type(text).__name__}")
    return text


def _check_threads(num_threads: int | None) -> None:
    if num_threads is not None and num_threads <= 0:
        raise ValueError(f"num_threads must be more than 0, not {num_threads}")
