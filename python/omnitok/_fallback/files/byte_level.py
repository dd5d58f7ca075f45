"""Reads a byte-level BPE tokenizer.json into a `Spec`. Any other step is refused by name."""

import re
from typing import Any, get_args

from omnitok._fallback.files.tokenizer_json import TokenizerJson
from omnitok._fallback.spec import AddedToken, NormalForm, Spec, Split
from omnitok.backends import alphabet
from omnitok.errors import FormatError, UnsupportedError

_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
#: `tokenizers` finds digits without its regex engine, so it knows the digits of Unicode 17.
_DIGIT = r"[\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}]"


class _Refusal(Exception):
    """Names a part of the pipeline that the pure engine lacks."""


def read(file: TokenizerJson) -> Spec:
    try:
        with file.reading():
            return _spec(file)
    except _Refusal as refusal:
        raise UnsupportedError(
            f"{file.path} has {refusal}, which the python backend does not run; "
            "install omnitok[tokenizers] and use that backend, or use the native one"
        ) from None


def _spec(file: TokenizerJson) -> Spec:
    model = file.model
    if model.get("type", "BPE") != "BPE" or "merges" not in model:
        guess = "Unigram" if isinstance(model["vocab"], list) else "WordPiece"
        raise _Refusal(f"a {model.get('type', guess)} model")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise _Refusal(f"BPE with {option}")
    normal_forms = [_normal_form(step) for step in file.steps("normalizer")]
    splits = _splits(file.steps("pre_tokenizer"))
    if [step["type"] for step in file.steps("decoder")] != ["ByteLevel"]:
        raise _Refusal("a decoder other than ByteLevel")

    tokens = {string: alphabet.read(string) for string in file.ids}
    ids = {token: file.ids[string] for string, token in tokens.items() if token}
    has_every_byte = all(bytes([byte]) in ids for byte in range(256))
    if not has_every_byte and (model.get("unk_token") or model.get("byte_fallback")):
        raise _Refusal("a stand-in for missing bytes")
    return Spec(
        vocab=file.vocab(),
        ids=ids,
        added=[_added_token(token) for token in file.added],
        splits=splits,
        fingerprint=file.fingerprint,
        merges=_merges(file, tokens),
        whole_pieces=bool(model.get("ignore_merges")),
        normal_forms=normal_forms,
        framing=_framing(file.steps("post_processor")),
    )


def _merges(file: TokenizerJson, tokens: dict[str, bytes | None]) -> dict[tuple[bytes, bytes], int]:
    ranks = {}
    for rank, merge in enumerate(file.model["merges"]):
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        if not (left in tokens and right in tokens and left + right in tokens):
            raise FormatError(f"{file.path} merges {left!r} and {right!r}, but lacks such a token")
        ranks[tokens[left] or b"", tokens[right] or b""] = rank
    return ranks


def _normal_form(step: dict[str, Any]) -> NormalForm:
    if step["type"] not in get_args(NormalForm):
        raise _Refusal(f"a {step['type']} normalizer")
    form: NormalForm = step["type"]
    return form


def _splits(steps: list[dict[str, Any]]) -> list[Split]:
    if not steps or steps[-1]["type"] != "ByteLevel":
        raise _Refusal(f"{steps[-1]['type'] if steps else 'nothing'} as its last pre-tokenizer")
    *before, byte_level = steps
    splits = [_split(step) for step in before]
    has_regex, prefix_space = byte_level.get("use_regex", True), byte_level["add_prefix_space"]
    if has_regex or prefix_space:
        pattern = _GPT2 if has_regex else r"[\x{0}-\x{10FFFF}]+"
        splits.append(Split(pattern, "tokenizers", keeps_rest=False, prefix_space=prefix_space))
    return splits


def _split(step: dict[str, Any]) -> Split:
    match step:
        case {"type": "Digits", "individual_digits": alone}:
            return Split(_DIGIT if alone else f"{_DIGIT}+", "tokenizers", keeps_rest=True)
        case {"type": "Split", "behavior": "Isolated", "pattern": {"String": text}}:
            return Split(re.escape(text), "tokenizers", keeps_rest=True)
        case {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": pattern}}:
            return Split(pattern, "tokenizers", keeps_rest=True)
        case {"type": "Split", "behavior": "Removed", "invert": True, "pattern": {"Regex": kept}}:
            return Split(kept, "tokenizers", keeps_rest=False)
        case {"type": "Split", "behavior": behavior}:
            raise _Refusal(f"a Split pre-tokenizer with the behavior {behavior}")
    raise _Refusal(f"a {step['type']} pre-tokenizer")


def _added_token(token: dict[str, Any]) -> AddedToken:
    if token.get("single_word"):
        raise _Refusal(f"the single_word token {token['content']!r}")
    flags = {flag: bool(token.get(flag)) for flag in ("special", "lstrip", "rstrip", "normalized")}
    return AddedToken(token["content"], token["id"], **flags)


def _framing(steps: list[dict[str, Any]]) -> tuple[list[int], list[int]]:
    marking = [step for step in steps if step["type"] != "ByteLevel"]
    match marking:
        case []:
            return [], []
        case [{"type": "RobertaProcessing" | "BertProcessing", "cls": [_, cls], "sep": [_, sep]}]:
            return [cls], [sep]
        case [{"type": "TemplateProcessing", "single": template, "special_tokens": special}]:
            sides: list[list[int]] = [[]]
            for item in template:
                if "Sequence" in item:
                    sides.append([])
                else:
                    sides[-1] += special[item["SpecialToken"]["id"]]["ids"]
            if len(sides) == 2:
                return sides[0], sides[1]
    raise _Refusal(f"this kind of {' and '.join(step['type'] for step in marking)} post-processor")
