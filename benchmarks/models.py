"""The models to measure, each as a local file, so that no library downloads anything."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cache import cached
from benchmarks.libraries import TIKTOKEN, TOKENIZERS_0_23, Library
from tests.material import rank_file

# The spellings that published tokenizer.json files use, which tokenizers 1.x has fast paths for.
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPLIT_PATTERNS = {
    "o200k_base": (
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}?"
        rf"|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "cl100k_base": (
        rf"{_CONTRACTION}|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
}
ENCODINGS = tuple(_SPLIT_PATTERNS)


@dataclass(frozen=True)
class Model:
    name: str
    """One of `ENCODINGS`, or the absolute path of a tokenizer.json."""

    @property
    def label(self) -> str:
        return self.name if self.name in ENCODINGS else "/".join(Path(self.name).parts[-2:])

    @property
    def judges(self) -> tuple[Library, ...]:
        """The libraries whose ids are right by definition. The first that finishes decides."""
        return (TIKTOKEN, TOKENIZERS_0_23) if self.name in ENCODINGS else (TOKENIZERS_0_23,)

    def runs_on(self, library: Library) -> bool:
        return self.name in ENCODINGS or library != TIKTOKEN

    def file_for(self, library: Library) -> str:
        if self.name not in ENCODINGS:
            return self.name
        if library.module == "tokenizers":
            return str(cached(self.name, self._convert) / "tokenizer.json")
        return str(rank_file(self.name))

    def _convert(self, folder: Path) -> None:
        """Write this encoding as a tokenizer.json, the only format that tokenizers reads."""
        lines = map(bytes.split, rank_file(self.name).read_bytes().splitlines())
        alphabet = _byte_level_alphabet()
        ranks = {
            "".join(alphabet[byte] for byte in base64.b64decode(token)): int(rank)
            for token, rank in lines
        }
        split = {
            "type": "Split",
            "pattern": {"Regex": _SPLIT_PATTERNS[self.name]},
            "behavior": "Isolated",
            "invert": False,
        }
        byte_level = {
            "type": "ByteLevel",
            "add_prefix_space": False,
            "trim_offsets": False,
            "use_regex": False,
        }
        tokenizer = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
            "decoder": byte_level,
            "model": {
                "type": "BPE",
                "ignore_merges": True,
                "vocab": ranks,
                "merges": _merges(ranks),
            },
        }
        text = json.dumps(tokenizer, ensure_ascii=False)
        (folder / "tokenizer.json").write_text(text, encoding="utf-8")


def _byte_level_alphabet() -> dict[int, str]:
    """GPT-2's printable character for each byte."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(0x100) if byte not in printable]
    return {byte: chr(byte) for byte in printable} | {
        byte: chr(0x100 + index) for index, byte in enumerate(others)
    }


def _merges(ranks: dict[str, int]) -> list[tuple[str, str]]:
    """Every way to make a token of two others, in the order of the tokens made."""
    pairs = [
        (token[:cut], token[cut:])
        for token in ranks
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]
    return sorted(pairs, key=lambda pair: (ranks["".join(pair)], ranks[pair[0]]))
