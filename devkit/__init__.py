"""What the tests and the benchmarks share. None of it is installed with omnitok.

- `fixtures`: the repository's root, the download cache, OpenAI's rank files, outside programs.
- `models`: real tokenizers, from the Hugging Face Hub and from packages.
- `texts` and `corpus`: hard, random and real text.
- `peers` and `adapters`: other tokenizer libraries, and one interface to them all.
- `stand_ins` and `neovim`: tokenizer servers on the loopback address, and a child editor.

Timed processes import this file, so it imports nothing.
"""


class SetupError(RuntimeError):
    """Something that a test or a benchmark needs is missing. The message says what."""
