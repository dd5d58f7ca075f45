"""The models to measure, each as a local file, so that no library downloads anything."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks import convert
from devkit import built_in, models
from devkit.cache import cached
from devkit.fixtures import rank_file
from devkit.peers import SENTENCEPIECE, SPLINTR_BUNDLED, TIKTOKEN, TOKENIZERS_0_23, Library

ENCODINGS = ("o200k_base", "cl100k_base")
CHARTED = ENCODINGS[0]
#: cl100k's tokens behind a split pattern that no library has a fast path for.
OWN_PATTERN = "own-pattern"
_OWN_REGEX = convert.LLAMA3_PATTERN.replace("{1,3}", "{1,2}")
_UNIGRAM_MODEL = "t5-model"

_PUBLISHED: dict[str, Callable[[], Path]] = {
    "smollm2": lambda: models.hub(models.SMOLLM2) / "tokenizer.json",
    "deepseek": models.deepseek,
    "bert": lambda: models.hub(models.BERT) / "tokenizer.json",
    "xlm-r": lambda: models.hub(models.XLM_ROBERTA) / "tokenizer.json",
    "mpnet": lambda: cached("mpnet", _copy_mpnet) / "tokenizer.json",
    "flan-t5": lambda: models.hub(models.FLAN_T5) / "tokenizer.json",
    _UNIGRAM_MODEL: lambda: cached(_UNIGRAM_MODEL, _copy_t5_model) / "spiece.model",
}
_CONVERTED: dict[str, Callable[[], dict[str, Any]]] = {
    "o200k_base": lambda: convert.from_ranks(rank_file("o200k_base"), convert.O200K_PATTERN),
    "cl100k_base": lambda: convert.from_ranks(rank_file("cl100k_base"), convert.LLAMA3_PATTERN),
    "llama3": lambda: convert.from_ranks(models.llama(3), convert.LLAMA3_PATTERN),
    "qwen": lambda: convert.from_ranks(models.qwen(), convert.QWEN_PATTERN, nfc=True),
    "mistral": lambda: convert.from_sentencepiece(models.mistral("tokenizer.model.v1")),
    "gemma": lambda: convert.from_sentencepiece(built_in.gemma_file()),
    OWN_PATTERN: lambda: convert.from_ranks(rank_file("cl100k_base"), _OWN_REGEX),
}
TITLES = {
    "o200k_base": "o200k",
    "cl100k_base": "cl100k",
    "smollm2": "SmolLM2",
    "llama3": "Llama 3",
    "qwen": "Qwen",
    "deepseek": "DeepSeek",
    "mistral": "Mistral (SentencePiece)",
    "bert": "BERT",
    "xlm-r": "XLM-R",
    "mpnet": "MPNet",
    "flan-t5": "Flan-T5",
    _UNIGRAM_MODEL: "T5's `.model`",
    "gemma": "Gemma 3",
    OWN_PATTERN: "An unknown pattern",
}
NAMES = tuple(TITLES)

_IN_SPLINTR = {name: name for name in (*ENCODINGS, "llama3")} | {
    "qwen": "qwen3",
    "deepseek": "deepseek_v3",
    "mistral": "mistral_v1",
}


def _copy_mpnet(folder: Path) -> None:
    """Its file truncates and pads every text to 128 tokens, and the peers would obey that."""
    content = json.loads((models.hub(models.MPNET) / "tokenizer.json").read_bytes())
    content.update(truncation=None, padding=None)
    (folder / "tokenizer.json").write_text(json.dumps(content))


def _copy_t5_model(folder: Path) -> None:
    """With no configuration beside it, the file means what it does to sentencepiece."""
    shutil.copy(models.hub(models.T5) / "spiece.model", folder)


@dataclass(frozen=True)
class Model:
    name: str
    """One of `NAMES`, or the absolute path of a tokenizer.json."""

    @property
    def label(self) -> str:
        return self.name if self.name in NAMES else "/".join(Path(self.name).parts[-2:])

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(Path(self._tokenizer_json()).read_bytes()).hexdigest()

    @property
    def references(self) -> tuple[Library, ...]:
        """The libraries whose ids are right by definition. The first that finishes decides."""
        if self.name == _UNIGRAM_MODEL:
            return (SENTENCEPIECE,)
        return (TIKTOKEN, TOKENIZERS_0_23) if self.name in ENCODINGS else (TOKENIZERS_0_23,)

    @property
    def source(self) -> str:
        """What a library is asked to load: an encoding's name, or a tokenizer.json."""
        return self.name if self.name in ENCODINGS else self._tokenizer_json()

    def runs_on(self, library: Library) -> bool:
        """False where a library has no way to be given this model."""
        if library == SPLINTR_BUNDLED:
            return self.name in _IN_SPLINTR
        if self.name == _UNIGRAM_MODEL:
            return library.module in ("omnitok", SENTENCEPIECE.module)
        if library == TIKTOKEN:
            return self.name in (*ENCODINGS, OWN_PATTERN)
        return library != SENTENCEPIECE

    def file_for(self, library: Library) -> str:
        """The model in the form that suits the library best."""
        if library == SPLINTR_BUNDLED:
            return _IN_SPLINTR[self.name]
        if (self.name, library) == (OWN_PATTERN, TIKTOKEN):
            return f"{rank_file('cl100k_base')}\n{_OWN_REGEX}"
        if self.name in ENCODINGS and library.module not in ("snaptokens", "splintr", "tokenizers"):
            return str(rank_file(self.name))
        return self._tokenizer_json()

    def _tokenizer_json(self) -> str:
        def write(folder: Path) -> None:
            text = json.dumps(_CONVERTED[self.name](), ensure_ascii=False)
            (folder / "tokenizer.json").write_text(text, encoding="utf-8")

        if self.name in _CONVERTED:
            return str(cached(self.name, write) / "tokenizer.json")
        return str(_PUBLISHED[self.name]()) if self.name in _PUBLISHED else self.name
