"""The two properties that transformers takes from a model's files, and not from its tokens.

A model with no `tokenizer.json` is one that vLLM loads without transformers, as it does Mistral's
and Grok's. There every special token counts, and so does every id.
"""

from omnitok import Tokenizer
from omnitok._fallback.files import sources
from omnitok._fallback.files.tokenizer_json import TokenizerJson
from omnitok.chat.model import Model

#: In the order of transformers, each with the tokens that its classes have for it by default.
_ROLES = {
    "bos_token": (),
    "eos_token": (),
    "unk_token": (),
    "sep_token": ("[SEP]",),
    "pad_token": (),
    "cls_token": ("[CLS]",),
    "mask_token": ("[MASK]", "<mask>"),
}


def special_tokens(tok: Tokenizer) -> list[str]:
    """The tokens that the configuration gives a role, and then those that it lists."""
    model, special = Model.of(tok), tok.vocab.special
    if not _has_tokenizer_json(model):
        return list(special)
    named = [
        model.tokens.get(role) or next(filter(special.__contains__, defaults), "")
        for role, defaults in _ROLES.items()
    ]
    return list(dict.fromkeys(filter(None, [*named, *model.tokens.values(), *model.listed_tokens])))


def vocab_size(tok: Tokenizer) -> int:
    """The number of tokens before any were added."""
    model = Model.of(tok)
    if model.path is None or not _has_tokenizer_json(model):
        return len(tok.vocab)
    return len(TokenizerJson(model.path, sources.read(model.path)).model["vocab"])


def _has_tokenizer_json(model: Model) -> bool:
    return model.path is not None and model.path.name == "tokenizer.json"
