"""The real Helix, with the manual's configuration."""

import pytest
import tiktoken

from devkit.terminal import helix


def count(text):
    return len(tiktoken.get_encoding("o200k_base").encode(text))


@pytest.mark.slow
def test_helix_shows_the_counts_and_follows_edits(tmp_path):
    first, second = "# One\n\nHello, world!\n\n", "# Two\n\n" + "Some more words.\n" * 2100
    (tmp_path / "prompt.md").write_text(first + second)
    with helix(tmp_path / "prompt.md") as editor:
        # Helix asks for hints only after a key, so wait for the server's diagnostic and type one.
        editor.shows("● 1")
        editor.type(";")
        share = round(count(first + second) / 80)
        editor.shows(f"{count(first + second):,} tokens · {share}% of 8,000 · gpt-5")
        editor.shows(f"# One {count(first)} tokens")
        editor.type("3G k")
        editor.shows('id 13225  "Hello"')
        editor.type("x a")
        editor.shows("Selection: 4 tokens")
        editor.type("\r")
        editor.type("iनमस्ते ")
        total = count(first.replace("Hello", "नमस्ते Hello") + second)
        editor.shows(f"{total:,} tokens")
        editor.type("\x03")
