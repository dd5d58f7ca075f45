"""vLLM's tokenizer protocol and its loading functions, with neither vLLM nor transformers."""

from omnitok.compat.vllm.loading import get_tokenizer, tokenizer_from_config
from omnitok.compat.vllm.tokenizer import TokenizerLike

__all__ = ["TokenizerLike", "get_tokenizer", "tokenizer_from_config"]


def __dir__() -> list[str]:
    return __all__
