"""The pure engine's table of Unicode, as tiktoken's regex engine knows it.

`python -m tests.unicode_table` writes it again.
"""

import itertools
import sys
import textwrap

import tiktoken

from devkit.fixtures import ROOT

PATH = ROOT / "python/omnitok/_fallback/pure/unicode.txt"
PROPERTIES = [
    *["Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Me", "Nd", "Nl", "No", "Pc", "Pd", "Ps", "Pe"],
    *["Pi", "Pf", "Po", "Sm", "Sc", "Sk", "So", "Zs", "Zl", "Zp", "Cc", "Cf", "Co", "Cn"],
    *["White_Space", "Han", "Age=9.0"],
]


def table():
    everything = "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))
    ranks = {bytes([byte]): byte for byte in range(256)}
    lines = ["# Code points by property, in Unicode 16. Made by `python -m tests.unicode_table`."]
    for name in PROPERTIES:
        pattern = rf"\p{{{name}}}"
        reference = tiktoken.Encoding(
            name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={}
        )
        points = map(ord, bytes(reference.encode_ordinary(everything)).decode())
        spans = []
        for _, run in itertools.groupby(enumerate(points), lambda pair: pair[1] - pair[0]):
            first, *rest = (point for _, point in run)
            spans.append(f"{first:X}-{rest[-1]:X}" if rest else f"{first:X}")
        wrapped = textwrap.wrap(" ".join(spans), 99 - len(name), break_on_hyphens=False)
        lines += [f"{name} {line}" for line in wrapped]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PATH.write_text(table())
