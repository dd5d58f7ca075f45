"""What no longer works as the last release's manual says. The changelog must explain each."""

import re

from devkit.fixtures import ROOT

#: A pattern for a line of the surface or for an example, and words that the changelog has on it.
CHANGES = {
    r"\(parse_special\) = True$": "parse_special",
    r'^tok\.count\("<\|endoftext\|>"\)': "parse_special",
    r'^omnitok chunk .*"exact": true': "Every JSON output",
    r"^tok\.count_request\(body\)\.total <= budget": 'keep="end"',
    r"^omnitok\.(Encoding\.__\w+__|Tokenizer\.(encode|count))\((self|other|value)": "native class",
}


def unexplained(lines):
    """Return the lines that no entry of the changelog accounts for."""
    changelog = (ROOT / "CHANGELOG.md").read_text()
    explained = [pattern for pattern, words in CHANGES.items() if words in changelog]
    return {line for line in lines if not any(re.search(it, line) for it in explained)}
