"""The speed of `encode_chat` against transformers: `python -m benchmarks.chats`.

Each round encodes new chats of twelve messages, made of text that the process has not seen. omnitok
makes the ids and the mask, and transformers' `apply_chat_template(tokenize=True)` only the ids.
Figures are medians over the rounds, and so are the ratios.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from transformers import AutoTokenizer

import omnitok
from devkit import corpus, models

#: SmolLM2's own template, and others on its vocabulary.
_TEMPLATES = (None, "Qwen-Qwen3-0.6B", "meta-llama-Llama-3.1-8B-Instruct")
_ROUNDS, _CHATS, _MESSAGES, _MESSAGE_CHARS = 9, 50, 12, 250

Chat = list[dict[str, str]]


def _chat(chars: Iterator[str]) -> Chat:
    roles = itertools.islice(itertools.cycle(["user", "assistant"]), _MESSAGES)
    return [
        {"role": role, "content": "".join(itertools.islice(chars, _MESSAGE_CHARS))}
        for role in roles
    ]


def _seconds_each(encode: Callable[[Chat], object], chats: list[Chat]) -> float:
    start = time.perf_counter()
    for chat in chats:
        encode(chat)
    return (time.perf_counter() - start) / len(chats)


def main() -> None:
    folder = models.hub(models.SMOLLM2)
    tok, peer = omnitok.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    print("| Text | Template | omnitok, ms | transformers, ms | Ratio |\n|---|---|--:|--:|--:|")
    for kind in ("prose", "code"):
        chars = iter("".join(corpus.documents(kind, 5)))
        for name in _TEMPLATES:
            source = name and (models.chat_templates() / f"{name}.jinja").read_text()
            encoders = (
                partial(tok.encode_chat, chat_template=source),
                partial(peer.apply_chat_template, chat_template=source, tokenize=True),
            )
            batches = ([_chat(chars) for _ in range(_CHATS)] for _ in range(1 + _ROUNDS))
            # The first round compiles the template.
            _, *rounds = ([_seconds_each(it, chats) for it in encoders] for chats in batches)
            ours, theirs = (median(times) * 1e3 for times in zip(*rounds, strict=True))
            ratio = median(b / a for a, b in rounds)
            print(f"| {kind} | {name or 'SmolLM2'} | {ours:.2f} | {theirs:.2f} | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
