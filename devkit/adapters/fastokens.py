"""fastokens, which builds a list only when asked for `ids`."""

from fastokens import Tokenizer

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        if file.endswith(".tiktoken"):
            self.tokenizer = Tokenizer.from_tiktoken(file, encoding=name)
            self.encode_plain = self.tokenizer.encode_ordinary
        else:
            self.tokenizer = Tokenizer.from_file(file)
            self.encode_plain = self.tokenizer.encode

    def count(self, text: str) -> int:
        return len(self.encode_plain(text))

    def encode(self, text: str) -> list[int]:
        return self.encode_plain(text).ids

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def count_batch(self, texts: list[str]) -> list[int]:
        return [len(encoding) for encoding in self.tokenizer.encode_batch(texts)]

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]
