"""tiktoken's `Encoding`. Special tokens follow its rules here, and omnitok encodes the rest."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from collections.abc import Collection, Sequence
from collections.abc import Set as AbstractSet
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from omnitok import Tokenizer, from_pretrained
from omnitok._fallback import catalog
from omnitok.compat.tiktoken.load import _rank_file
from omnitok.loading.backend import forced_backend, native_failure
from omnitok.reference import Reference

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    from omnitok.compat.tiktoken.unstable import Completer

Allowed = Literal["all"] | AbstractSet[str]
Disallowed = Literal["all"] | Collection[str]

_NONE: frozenset[str] = frozenset()
#: For a text up to this length, it is quicker to build the array from a list.
_SHORT_CHARS = 200
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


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
        tokenizer = _from_ranks(name, mergeable_ranks, pat_str, special_tokens)
        self._set(name, tokenizer, pat_str, special_tokens, is_built_in=False)
        self._mergeable_ranks = mergeable_ranks

    @classmethod
    def _built_in(cls, name: str) -> Encoding:
        encoding = "r50k_base" if name == "gpt2" else name
        special_tokens = catalog.special_tokens(catalog.table()["encodings"][encoding])
        tokenizer = from_pretrained(encoding, backend=_backend())
        self = cls.__new__(cls)
        self._set(name, tokenizer, catalog.pattern(encoding), special_tokens, is_built_in=True)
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
        self._encode, self._decode = tokenizer.encode, tokenizer.decode_bytes
        self._is_built_in = is_built_in
        self._all_special = frozenset(special_tokens)
        self._find_special = _finder(self._all_special).search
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
        if type(token) is int or isinstance(token, int):
            return token in self._special_ids
        raise AssertionError(f"token must be int, not {type(token).__name__}")

    def token_byte_values(self) -> list[bytes]:
        """Return the bytes of every ordinary token, sorted."""
        return self._sorted_tokens.copy()

    def encode_ordinary(self, text: str) -> list[int]:
        """Encode a text, treating the text of special tokens as ordinary text."""
        text = text if type(text) is str else _checked(text)
        return self._encode(text, parse_special=False).tokens

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """Encode a text into ids.

        The text of an allowed special token becomes that token, and the text of a disallowed one
        raises `ValueError`. Any other special token is encoded as ordinary text.
        """
        # Most calls have the usual rules, and a text with no special token.
        if (
            disallowed_special in ("all", ())
            and (
                allowed_special is _NONE or allowed_special == "all" or type(allowed_special) is set
            )
            and not self._find_special(text)
        ):
            return self._encode(text, parse_special=False).tokens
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
        """Encode a text as `encode` does, and return a numpy array."""
        import numpy as np

        if (
            len(text) > _SHORT_CHARS
            and len(self._parts(text, allowed_special, disallowed_special)) == 1
        ):
            return np.asarray(self._tokenizer.encode_array(text, parse_special=False), np.uint32)
        ids = self.encode(
            text, allowed_special=allowed_special, disallowed_special=disallowed_special
        )
        return np.array(ids, np.uint32)

    def encode_ordinary_batch(self, text: list[str], *, num_threads: int = 8) -> list[list[int]]:
        """Encode each text as `encode_ordinary` does."""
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
        """Encode each text as `encode` does."""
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
        """Return the ids that more text cannot change, and the possible ways to go on from them."""
        last_part = self._parts(text, allowed_special, disallowed_special)[-1]
        ids = self.encode(text, allowed_special=allowed_special, disallowed_special=())
        return self._completer.complete(ids, last_part)

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """Return the id of one ordinary or special token. Raises `KeyError` for anything else."""
        if isinstance(text_or_bytes, bytes):
            return self._ids_by_token[text_or_bytes]
        return self._ids_by_token[str.encode(text_or_bytes)]

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        """Return the bytes that the ids spell. Raises `KeyError` for an unknown id."""
        # tiktoken accepts `bytes` as a sequence of ids, but refuses an iterator.
        if type(tokens) is not list:
            if not hasattr(tokens, "__getitem__") or isinstance(tokens, dict):
                raise TypeError(f"tokens must be a sequence, not {type(tokens).__name__}")
            tokens = [*tokens] if isinstance(tokens, bytes) else tokens
        try:
            return self._decode(tokens)
        except ValueError as error:
            if not all(0 <= operator.index(id) < 2**32 for id in tokens):
                raise OverflowError(str(error)) from None
            raise KeyError(str(error)) from None

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """Return the text that the ids spell. `errors` is passed to `bytes.decode`."""
        return self.decode_bytes(tokens).decode("utf-8", errors)

    def decode_single_token_bytes(self, token: int) -> bytes:
        try:
            return self._tokens_by_id[token]
        except KeyError:
            return self.decode_bytes([token])

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        known = self._tokens_by_id
        return [known.get(token) or self.decode_bytes([token]) for token in tokens]

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """Return the text, which must be valid UTF-8, and each token's first character offset."""
        parts = self.decode_tokens_bytes(tokens)
        char_counts = (len(part.translate(None, _CONTINUATION_BYTES)) for part in parts)
        places = zip(itertools.accumulate(char_counts, initial=0), parts, strict=False)
        starts = [max(0, place - (0x80 <= part[0] < 0xC0)) for place, part in places]
        return b"".join(parts).decode(), starts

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
        return functools.partial(Encoding, **self._arguments()), ()

    def __setstate__(self, state: str | dict[str, Any]) -> None:
        """Load a pickle that tiktoken made, which holds a name or the constructor's arguments."""
        from omnitok.compat.tiktoken.registry import get_encoding

        self.__dict__ = vars(get_encoding(state) if isinstance(state, str) else Encoding(**state))

    def _arguments(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "pat_str": self._pat_str,
            "mergeable_ranks": self._mergeable_ranks,
            "special_tokens": self._special_tokens,
        }

    def _encode_bytes(self, text: bytes) -> list[int]:
        """The ids of bytes that need not be UTF-8. tiktoken's tests call this."""
        try:
            return self.encode_ordinary(text.decode())
        except UnicodeDecodeError as error:
            return self._completer.encode_broken(text[: error.start].decode(), text[error.start :])

    @functools.cached_property
    def _ids_by_token(self) -> dict[bytes, int]:
        special = {token.encode(): id for token, id in self._special_tokens.items()}
        return special | self._mergeable_ranks

    @functools.cached_property
    def _tokens_by_id(self) -> dict[int, bytes]:
        ordinary = {id: token for token, id in self._mergeable_ranks.items()}
        return {id: self._decode([id]) for id in self._special_ids} | ordinary

    @functools.cached_property
    def _sorted_tokens(self) -> list[bytes]:
        return sorted(self._mergeable_ranks)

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
        """Split the text into parts that alternate between ordinary text and an allowed token."""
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
    choices = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
    return re.compile(f"({choices or '(?!)'})")


def _backend() -> Literal["native", "python"]:
    """Choose one of omnitok's own engines, since running on tiktoken would inherit its faults."""
    return "python" if forced_backend() == "python" or native_failure() else "native"


def _from_ranks(
    name: str, ranks: dict[bytes, int], pattern: str, special: dict[str, int]
) -> Tokenizer:
    """Make a tokenizer of these ranks, in memory."""
    reference, content = Reference(str(name), False, {}), _rank_file(ranks)
    if _backend() == "python":
        from omnitok._fallback.adapter import Adapter
        from omnitok._fallback.files.ranks import read
        from omnitok._fallback.pure import PureBackend

        backend = PureBackend(read(Path(reference.name), content, pattern, dict(special)))
        return Tokenizer(reference, "python", Adapter(backend, reference.name))
    from omnitok._native import load_from_memory

    tokens = list(special.items())
    native = load_from_memory(reference.name, content, pattern=pattern, special_tokens=tokens)
    return Tokenizer(reference, "native", native)


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"text must be str, not {type(text).__name__}")
    return text


def _check_threads(num_threads: int | None) -> None:
    if num_threads is not None and num_threads <= 0:
        raise ValueError(f"num_threads must be more than 0, not {num_threads}")
