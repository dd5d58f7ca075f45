"""Finds paragraph, line, sentence and word breaks. A space goes with the word after it."""

import re

_SPACE = " \t\n\f\r"
_CLOSER = "[\"')\u201d\u2019\u300d\u300f\uff09]"
#: The commonest of Unicode's sentence terminals. A period before a lowercase letter ends nothing.
_STOP = r"(?:\.(?!\W*[a-z])|[!?\u0589\u061f\u06d4\u0964\u104b\u1362])"
_WIDE_STOP = "[\u3002\uff01\uff0e\uff1f]"
_WIDE_COMMA = "[\uff0c\u3001]"

_PARAGRAPH, _LINE = re.compile("(?<=\n)[ \t\r]*\n"), re.compile("\n")
_SENTENCE = re.compile(f"(?:{_STOP}{_CLOSER}*+(?=[{_SPACE}])|{_WIDE_STOP}{_CLOSER}*+)(?: *\r?\n)?")
_WORD = re.compile(f"{_WIDE_COMMA}|[^{_SPACE}](?=[{_SPACE}])")
#: A line break between two words of a sentence.
_WRAP = re.compile(r"(?:[^\W\d]|,) *\r?\n[> ]*[^\W\dA-Z]")


def best(text: str, start: int, end: int) -> int:
    """Return the best place to end a chunk whose new text is at most `text[start:end]`."""
    start = end - len(text[start:end].lstrip(_SPACE))
    is_wrapped = 3 * len(_WRAP.findall(text, start, end + 1)) >= text.count("\n", start, end)
    for pattern in (_PARAGRAPH, *((_SENTENCE, _LINE) if is_wrapped else (_LINE, _SENTENCE)), _WORD):
        # The next few characters show whether a word or a sentence ends here.
        matches = pattern.finditer(text, start, end + 8)
        if places := [match.end() for match in matches if match.end() <= end]:
            return places[-1]
    return end
