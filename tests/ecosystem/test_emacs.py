"""The real Emacs, with the manual's configuration."""

import tiktoken

from devkit.terminal import emacs


def count(text):
    return len(tiktoken.get_encoding("o200k_base").encode(text))


def test_eglot_shows_the_count_and_follows_an_edit_further_down(tmp_path):
    text = "Hello, world!\n" + "Some more words.\n" * 10
    (tmp_path / "prompt.txt").write_text(text)
    with emacs(tmp_path / "prompt.txt") as editor:
        editor.shows("Hello, world!")
        editor.type("\x1bxeglot\r")
        editor.shows(f"{count(text)} tokens · 1% of 8,000 · gpt-5")
        editor.type("\x1b>One more line")
        editor.shows(f"{count(text + 'One more line')} tokens")
