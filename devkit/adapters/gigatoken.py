"""gigatoken, through its native backend, which returns arrays."""

from gigatoken import Tokenizer

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        if file.endswith(".tiktoken"):
            self.tokenizer = Tokenizer.from_tiktoken(file)
        else:
            with open(file, "rb") as json:
                self.tokenizer = Tokenizer.from_json(json.read())
        self.backend = self.tokenizer.backend

    def count(self, text: str) -> int:
        return len(self.backend.encode(text))

    def encode(self, text: str) -> list[int]:
        return self.backend.encode(text).tolist()

    def decode(self, ids: list[int]) -> str:
        return self.backend.decode(ids).decode(errors="replace")

    def count_batch(self, texts: list[str]) -> list[int]:
        rows = self.tokenizer.encode_batch(texts).layout
        return (rows.stops.data - rows.starts.data).tolist()

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer.encode_batch_list(texts)

    def count_long(self, text: str) -> int:
        # Only the batch calls spread a text over cores.
        return self.count_batch([text])[0]

    def encode_long(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]
