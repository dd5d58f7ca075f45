"""Each library's cheapest calls behind one interface: a module per library, with one `Adapter`.

Every call goes through exactly one Python method, so that all libraries pay the same overhead.
The start-up suite times these imports too: an adapter imports its library and nothing else.
"""

import sys

CANNOT_LOAD = 3
"""The exit status of a process whose library refuses the model."""


class BaseAdapter:
    """A loaded tokenizer. The calls for several cores default to the plain ones."""

    def __init__(self, name: str, file: str) -> None:
        """Load the model `name`, whose rank file or tokenizer.json is the local `file`."""
        raise NotImplementedError

    @property
    def library(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def count(self, text: str) -> int:
        raise NotImplementedError

    def encode(self, text: str) -> list[int]:
        raise NotImplementedError

    def offsets(self, text: str) -> list[tuple[int, int]]:
        raise NotImplementedError

    def decode(self, ids: list[int]) -> str:
        raise NotImplementedError

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        raise NotImplementedError

    def count_batch(self, texts: list[str]) -> list[int]:
        return [len(ids) for ids in self.encode_batch(texts)]

    def count_long(self, text: str) -> int:
        """Count one long text, on several cores if the library can."""
        return self.count(text)

    def encode_long(self, text: str) -> list[int]:
        """Encode one long text, on several cores if the library can."""
        return self.encode(text)


def load(module: str, name: str, file: str) -> BaseAdapter:
    """The adapter in `module`, with the model loaded. If the library refuses it, exit."""
    adapter = __import__(f"{__name__}.{module}", fromlist=["Adapter"]).Adapter
    try:
        return adapter(name, file)
    except Exception as error:
        print(*str(error).split(), file=sys.stderr)
        sys.exit(CANNOT_LOAD)
