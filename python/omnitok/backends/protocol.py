"""Defines a backend: two required methods, and optional ones that replace those of `Adapter`."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Backend(Protocol):
    """Turns text into ids and back, from any number of threads at once.

    Text arrives as `str` with no surrogates, and ids as a list of `int` in `range(2**32)`. An
    option that a backend cannot honour is an `omnitok.UnsupportedError`. It may also have:

    - `count(text, *, parse_special, add_special_tokens) -> int`
    - `offsets(text, *, parse_special, add_special_tokens) -> list[tuple[int, int]]`
    - `vocab`, an `omnitok.backends.Vocab`
    - `decoding_may_change(ids) -> bool`, if later ids can change how the last few are decoded
    - `context_window`, the most tokens that the model takes
    - `exact`, false if its numbers are estimates
    - `engine`, the name of what makes the ids
    - `fingerprint`, a hash of its content, which a pickle is checked against
    """

    def encode(self, text: str, *, parse_special: bool, add_special_tokens: bool) -> list[int]:
        """The text's ids."""

    def decode_bytes(self, ids: list[int], *, skip_special_tokens: bool) -> bytes:
        """The bytes that the ids spell. An unknown id is a `KeyError` of that id."""
