"""GPT-2's alphabet: a printable character for each byte, in which files spell their tokens."""

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(0x100) if byte not in _PRINTABLE]

_LETTERS = {byte: byte for byte in _PRINTABLE} | {b: 0x100 + i for i, b in enumerate(_OTHERS)}
# Latin-1 characters outside the alphabet map to U+FFFD, so that `read` fails on them.
_BYTES = dict.fromkeys(_OTHERS, 0xFFFD) | {letter: byte for byte, letter in _LETTERS.items()}


def spell(token: bytes) -> str:
    """The letters for these bytes."""
    return token.decode("latin-1").translate(_LETTERS)


def read(string: str) -> bytes | None:
    """The bytes that these letters stand for, if all are of the alphabet."""
    try:
        return string.translate(_BYTES).encode("latin-1")
    except UnicodeEncodeError:
        return None
