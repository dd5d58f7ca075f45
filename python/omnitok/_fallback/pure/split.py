"""Splitting text into pieces by a model's own pattern, translated for Python's `re`."""

import re

from omnitok._fallback.pure import unicode
from omnitok._fallback.spec import Dialect, Split
from omnitok.errors import FormatError, UnsupportedError

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_ATOM = re.compile(r"\\[pPx]\{[^}]*\}|\\[pP].|\\.|\[\^?|\(\??|\{\d*,?\d*\}\+?|&&|.", re.DOTALL)
_SHORTHANDS = {"s": "White_Space", "d": "Nd"}


class Splitter:
    def __init__(self, split: Split) -> None:
        self._split = split
        self._regexes: dict[int, re.Pattern[str]] = {}
        self._regex(0x7F)  # A bad pattern is an error on loading.

    def split(self, text: str) -> list[str]:
        if self._split.prefix_space and not text.startswith(" "):
            text = f" {text}"
        # Classes limited to the text's range of characters are quicker to compile and to match.
        limit = 0x7F if text.isascii() else 0x10FFFF if _ASTRAL.search(text) else 0xFFFF
        regex = self._regex(limit)
        pieces = regex.split(text) if self._split.keeps_rest else regex.findall(text)
        return list(filter(None, pieces))

    def _regex(self, limit: int) -> re.Pattern[str]:
        if limit not in self._regexes:
            pattern = self._split.pattern
            try:
                regex = re.compile(f"({translate(pattern, self._split.dialect, limit)})")
            except (re.error, OverflowError, ValueError, IndexError) as error:
                raise FormatError(f"the pattern {pattern!r} cannot be read: {error}") from error
            if regex.groups > 1:
                raise _unsupported("a named group")
            self._regexes[limit] = regex
        return self._regexes[limit]


def translate(pattern: str, dialect: Dialect, limit: int) -> str:
    """Translate a pattern for `re`, without capturing groups, for characters up to `limit`."""
    atoms, in_class = [], False
    for atom in _ATOM.findall(pattern):
        if atom.startswith("\\"):
            atoms.append(_escape(atom, in_class, limit))
        elif in_class:
            if atom.startswith("[") or atom == "&&":
                raise _unsupported("a class within a class")
            atoms.append(re.escape(atom) if atom in ("|", "~") else atom)
            in_class = atom != "]"
        else:
            atoms.append(_operator(atom, dialect))
            in_class = atom.startswith("[")
    # Flags at the start hold for the whole pattern, which is about to be put in a group.
    return re.sub(r"^\(\?([a-z]+)\)(.*)", r"(?\1:\2)", "".join(atoms), flags=re.DOTALL)


def _escape(atom: str, in_class: bool, limit: int) -> str:
    letter, argument = atom[1], atom[2:].strip("{}")
    if letter in "pPsSdD":
        name = argument or _SHORTHANDS[letter.lower()]
        if not unicode.knows(name):
            raise _unsupported(atom)
        members = unicode.members(name, limit, negated=letter.isupper())
        return members if in_class else f"[{members}]"
    if letter == "x" and argument:
        return f"\\U{int(argument, 16):08x}"
    if letter.isalnum() and letter not in "Aftnruvxz":
        raise _unsupported(atom)
    return r"\Z" if letter == "z" else atom


def _operator(atom: str, dialect: Dialect) -> str:
    if atom == "(":
        return "(?:"
    if dialect == "tiktoken":
        return r"\Z" if atom == "$" else atom
    # In `tokenizers`, anchors match at each line, and `{1,3}+` repeats the repetition.
    if atom.startswith("{") and atom.endswith("}+"):
        if not atom.startswith("{1,"):
            raise _unsupported(atom)
        return "+"
    return f"(?m:{atom})" if atom in ("^", "$") else atom


def _unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"the split pattern has {what}, which the python backend does not run; use the native "
        "backend, omnitok[tiktoken] for a rank file or omnitok[tokenizers] for a tokenizer.json"
    )
