"""omnitok, with its defaults."""

import omnitok
from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        self.tokenizer = omnitok.from_pretrained(name)

    def count(self, text: str) -> int:
        return self.tokenizer.count(text)

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text).tokens

    def offsets(self, text: str) -> list[tuple[int, int]]:
        return self.tokenizer.offsets(text)

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def count_batch(self, texts: list[str]) -> list[int]:
        return self.tokenizer.count_batch(texts)

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return [encoding.tokens for encoding in self.tokenizer.encode_batch(texts)]
