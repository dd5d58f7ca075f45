"""Finds paragraph, line, sentence and word breaks. A space goes with the word after it."""

import re

_SPACE = " \t\n\f\r"
_CLOSER = "[\"')\u201d\u2019\u300d\u300f\uff09]"
_STOP, _WIDE_STOP = "[.!?\u0964\u061f]", "[\u3002\uff01\uff1f]"
_WIDE_COMMA = "[\uff0c\u3001]"

#: What ends a paragraph, a line, a sentence and a word.
_ENDS = [
    re.compile("(?<=\n)[ \t\r]*\n"),
    re.compile("\n"),
    re.compile(f"{_STOP}{_CLOSER}*+(?=[{_SPACE}])|{_WIDE_STOP}{_CLOSER}*+"),
    re.compile(f"{_WIDE_COMMA}|[^{_SPACE}](?=[{_SPACE}])"),
]


def best(text: str, start: int, end: int) -> int:
    """The best place to end a chunk whose new text is at most `text[start:end]`."""
    start = end - len(text[start:end].lstrip(_SPACE))
    for pattern in _ENDS:
        # One more character shows whether a word ends here.
        matches = pattern.finditer(text, start, end + 1)
        if places := [match.end() for match in matches if match.end() <= end]:
            return places[-1]
    return end
