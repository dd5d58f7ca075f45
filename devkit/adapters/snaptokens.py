"""snaptokens, which reads only a tokenizer.json, and builds a list only when asked for `ids`."""

from snaptokens import Tokenizer

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        self.tokenizer = Tokenizer.from_file(file)

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text).ids

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]
