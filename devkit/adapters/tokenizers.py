"""Hugging Face tokenizers: 1.x, which must be compiled, and 0.23."""

from tokenizers import Tokenizer

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        tokenizer = Tokenizer.from_file(file)
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        # 0.23 works out offsets, unless it is asked for its fast call.
        self.encode_all = getattr(self.tokenizer, "encode_batch_fast", self.tokenizer.encode_batch)

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def count_batch(self, texts: list[str]) -> list[int]:
        encodings = self.encode_all(texts, add_special_tokens=False)
        return [len(encoding) for encoding in encodings]

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        encodings = self.encode_all(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]
