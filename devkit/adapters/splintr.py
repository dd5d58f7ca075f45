"""splintr, whose `flat` calls return buffers: 4 bytes an id, 8 bytes an offset."""

import splintr

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        if file.endswith(".json"):
            self.tokenizer = splintr.from_json(file)
        else:
            self.tokenizer = splintr.Tokenizer.from_pretrained(file)  # bundled in its wheel
        # The flat calls always add the model's template, such as BERT's [CLS] and [SEP].
        self.template_length = len(self.tokenizer.encode_flat("")) // 4

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode_flat(text)) // 4 - self.template_length

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode_raw(text)

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def count_batch(self, texts: list[str]) -> list[int]:
        offsets = memoryview(self.tokenizer.encode_batch_flat(texts)[1]).cast("Q")
        return [offsets[row + 1] - offsets[row] for row in range(len(texts))]

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer.encode_batch(texts)

    def count_long(self, text: str) -> int:
        return len(self.encode_long(text))

    def encode_long(self, text: str) -> list[int]:
        return self.tokenizer.encode_rayon(text)
