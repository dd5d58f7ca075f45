"""Texts that tokenizers get wrong: written cases, seeded random ones and every code point."""

import json
import random
import sys
from pathlib import Path

_PARTS = [
    *"aelstrvmdzASLEZ019   \n\n\r\t''//!.,-_(){}<|>\"\\\0\x1c\x7f",
    *["'s", "'RE", "'ll", " the", "The", "ing", "    ", "\r\n", "<|endoftext|>", "<|fim_prefix|>"],
    *"éÉǅſKʰ中文の한я\u0301\u3099٣½\xa0\u3000\x85。😀\ufe0f\u200d\ufffd",
]


def hard_cases():
    """Each case of `hard_text.jsonl`, as (kind, text)."""
    for line in Path(__file__).with_name("hard_text.jsonl").read_text().splitlines():
        case = json.loads(line)
        run = case.get("unit", "") * case.get("repeat", 0)
        yield case["kind"], case.get("text", case.get("prefix", "") + run + case.get("suffix", ""))


def short_hard_texts():
    """The hard cases that are not long runs."""
    return [text for kind, text in hard_cases() if not kind.startswith("run_")]


def random_texts(count, *, seed=0, max_parts=80):
    """Texts of a few kinds of part each, so that rare neighbours meet. They have no surrogates."""
    rng = random.Random(seed)
    for _ in range(count):
        palette = rng.sample(_PARTS, rng.randint(2, 14))
        points = (rng.randrange(rng.choice([0x800, 0x10000, 0x20000, 0x110000])) for _ in range(3))
        palette += [chr(point) for point in points if not 0xD800 <= point < 0xE000]
        yield "".join(rng.choices(palette, k=rng.randrange(max_parts)))


def every_code_point(context):
    """Every character in turn where `context` has `{0}`, a few thousand to a text."""
    for start in range(0, sys.maxunicode + 1, 0x800):
        if start != 0xD800:
            yield "".join(context.format(chr(point)) for point in range(start, start + 0x800))
