"""The two properties that transformers takes from a model's configuration, and not from its tokens.

vLLM bypasses transformers for a model with no `tokenizer.json`, such as Mistral's and Grok's. For
such a model, the two properties cover every special token and every id.
"""

from omnitok import Tokenizer

#: The named tokens in transformers' order, each with the defaults that its classes use.
_NAMED_TOKENS = {
    "bos_token": (),
    "eos_token": (),
    "unk_token": (),
    "sep_token": ("[SEP]",),
    "pad_token": (),
    "cls_token": ("[CLS]",),
    "mask_token": ("[MASK]", "<mask>"),
}


def special_tokens(tok: Tokenizer) -> list[str]:
    """The tokens that the configuration names, and then those that it lists."""
    model, special = tok._chat_model, tok.vocab.special
    if model.info.base_vocab_size is None:
        return list(special)
    named = [
        model.tokens.get(name) or next(filter(special.__contains__, defaults), "")
        for name, defaults in _NAMED_TOKENS.items()
    ]
    tokens = [*named, *model.tokens.values(), *model.info.listed_tokens]
    return list(dict.fromkeys(filter(None, tokens)))


def vocab_size(tok: Tokenizer) -> int:
    """The number of tokens before any were added."""
    return tok._chat_model.info.base_vocab_size or len(tok.vocab)
