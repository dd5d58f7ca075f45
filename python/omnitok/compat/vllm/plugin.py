"""`vllm serve --tokenizer-mode omnitok`. vLLM finds `register` by its entry point.

vLLM's own renderer for transformers' tokenizers does the rest, so that requests are treated as
under `--tokenizer-mode hf`. That renderer needs methods beyond the protocol, and this module adds
them.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from typing import Any, Self

from omnitok.compat.vllm.tokenizer import BatchEncoding, TokenizerLike

MODE = "omnitok"

#: The renderer insists on a template, and passes a template only the variables that it reads.
_NOT_JINJA = "{{ thinking }}{{ enable_thinking }}{{ reasoning_effort }}{# the model's own format #}"
#: What vLLM passes on for transformers alone.
_IGNORED = ("code_revision", "config", "mistral_format", "token")


def register() -> None:
    """Adds the mode to vLLM's registries. vLLM calls this in each of its processes."""
    tokenizers = importlib.import_module("vllm.tokenizers.registry").TokenizerRegistry
    renderers = importlib.import_module("vllm.renderers.registry").RENDERER_REGISTRY
    if MODE not in tokenizers.tokenizers:
        tokenizers.register(MODE, __name__, ServedTokenizer.__name__)
    if MODE not in renderers.renderers:
        renderers.register(MODE, "vllm.renderers.hf", "HfRenderer")


class ServedTokenizer(TokenizerLike):
    """A tokenizer for a vLLM server."""

    @classmethod
    def from_pretrained(
        cls, path_or_repo_id: str | os.PathLike[str], *args: Any, **options: Any
    ) -> Self:
        options = {key: value for key, value in options.items() if key not in _IGNORED}
        return super().from_pretrained(path_or_repo_id, *args, **options)

    @property
    def name_or_path(self) -> str:
        return self._tok.name

    @property
    def chat_template(self) -> str | dict[str, str] | None:
        """The model's template, or its templates by name if it has several."""
        templates = dict(self._tok._chat_model.templates)
        return templates if templates.keys() - {"default"} else templates.get("default")

    def get_chat_template(self, chat_template: str | None = None, tools: object = None) -> str:
        """The source of the template for a chat. `chat_template` is a name, a source or `None`."""
        model = self._tok._chat_model
        if chat_template is None and model.info.mode in ("mistral", "deepseek_v32"):
            return _NOT_JINJA
        source = model.template(chat_template, has_tools=tools is not None)
        if source is None and model.info.mode != "grok2":
            raise ValueError(f"{model.name!r} has no chat template; pass one as chat_template")
        return _NOT_JINJA if source is None else source

    def apply_chat_template(
        self,
        messages: Sequence[dict[str, Any]] | None = None,
        tools: Sequence[dict[str, Any]] | None = None,
        **options: Any,
    ) -> Any:
        if options.get("chat_template") == _NOT_JINJA:
            # Ask for ids, since the text of a Mistral prompt does not encode back to the same ids.
            options.update(chat_template=None, tokenize=True)
        return super().apply_chat_template(messages, tools, **options)

    def __call__(
        self,
        text: str | Sequence[str],
        text_pair: str | Sequence[str] | None = None,
        add_special_tokens: bool = True,
        truncation: bool | None = False,
        max_length: int | None = None,
        *,
        return_offsets_mapping: bool = False,
        return_special_tokens_mask: bool = False,
    ) -> BatchEncoding:
        inputs = super().__call__(text, text_pair, add_special_tokens, truncation, max_length)
        if not (return_offsets_mapping or return_special_tokens_mask):
            return inputs
        if not isinstance(text, str) or text_pair:
            raise NotImplementedError("offsets and masks are given for one text at a time")
        before, after = self._special_counts if add_special_tokens else (0, 0)
        kept = len(inputs["input_ids"]) - before - after
        if return_special_tokens_mask:
            inputs["special_tokens_mask"] = [1] * before + [0] * kept + [1] * after
        if return_offsets_mapping:
            spans = self._keep(self._tok.offsets(text), kept)
            inputs["offset_mapping"] = [(0, 0)] * before + spans + [(0, 0)] * after
        return inputs

    def xgrammar_tokenizer_info(self, vocab_size: int) -> Any:
        """The vocabulary for structured outputs. xgrammar never allows a token that is empty."""
        xgrammar, vocab = importlib.import_module("xgrammar"), self._tok.vocab
        special, ids = set(vocab.special.values()), range(min(len(vocab), vocab_size))
        return xgrammar.TokenizerInfo(
            [b"" if id in special else vocab.token_bytes(id) for id in ids],
            xgrammar.VocabType.RAW,
            vocab_size=vocab_size,
            stop_token_ids=None if vocab.eos_id is None else [vocab.eos_id],
        )
