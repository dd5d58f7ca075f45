"""tiktoken, by its `ordinary` calls, which skip the search for special tokens."""

import os

import tiktoken

from devkit.adapters import BaseAdapter


class Adapter(BaseAdapter):
    def __init__(self, name: str, file: str) -> None:
        path, _, pattern = file.partition("\n")
        if pattern:
            from tiktoken.load import load_tiktoken_bpe

            ranks = load_tiktoken_bpe(path)
            self.tokenizer = tiktoken.Encoding(
                name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={}
            )
        else:
            self.tokenizer = tiktoken.get_encoding(name)
        self.core_count = len(os.sched_getaffinity(0))

    def count(self, text: str) -> int:
        return len(self.tokenizer.encode_ordinary(text))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode_ordinary(text)

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids)

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer.encode_ordinary_batch(texts, num_threads=self.core_count)
