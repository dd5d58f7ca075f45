"""Google's sentencepiece, which reads only its own `.model`."""

from sentencepiece import SentencePieceProcessor

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        self.tokenizer = SentencePieceProcessor(model_file=file)

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode(text))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text)

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer.encode(texts)
