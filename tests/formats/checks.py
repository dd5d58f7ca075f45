"""What every model is held to: the ids of its reference, and parts that add up to the whole."""

import functools
import random

from devkit import texts
from devkit.fixtures import ROOT

_EDGES = [" ", "  ", "\n", " \n", "a", "é", "e\u0301", "_", "1", ".", ">", "▁", "中", "x y", "</"]


@functools.cache
def plain_texts():
    """Hard cases, random Unicode, runs, and this project's own code and prose."""
    files = ["README.md", "docs/python.md", "rust/model/src/compile.rs", "devkit/texts.py"]
    samples = [(ROOT / file).read_text() for file in files]
    runs = [text[:2000] + text[-9:] for kind, text in texts.hard_cases() if kind.startswith("run_")]
    hard = [
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for text in texts.short_hard_texts() + runs
    ]
    return [*hard, *texts.random_texts(400), *samples, "\n".join(samples * 2)]


def texts_around(tokens, count=300):
    """Texts where added tokens meet each other, whitespace, word characters and their halves."""
    rng = random.Random(0)
    for _ in range(count):
        chosen = rng.choices(list(tokens), k=2) if tokens else []
        parts = [*chosen, *chosen, *(token[:-1] for token in chosen), *rng.sample(_EDGES, 5)]
        yield "".join(rng.choices(parts, k=rng.randrange(1, 12)))


def texts_for(tok):
    return [*plain_texts(), *texts_around(tok.vocab.added)]


def forges(reference, text):
    """Whether the model makes a special token of ordinary text, which omnitok never does."""
    unknown = getattr(reference.model, "unk_token", None)
    control = {
        id: token.content
        for id, token in reference.get_added_tokens_decoder().items()
        if token.special and len(token.content) > 1 and token.content != unknown
    }
    # Unigram joins neighbouring unknown tokens, and spells them as they stood in the text.
    found = reference.encode(text, add_special_tokens=False)
    tokens = zip(found.ids, found.tokens, strict=True)
    return any(id in control and control[id] in spelling for id, spelling in tokens)


def check_against_tokenizers(tok, reference, cases):
    reference.no_padding()
    reference.no_truncation()
    for parse_special in (True, False):
        reference.encode_special_tokens = not parse_special
        for index, text in enumerate(cases):
            add = index % 2 == 0
            ids = reference.encode(text, add_special_tokens=add).ids
            ours = tok.encode(text, parse_special=parse_special, add_special_tokens=add)
            if parse_special or not forges(reference, text):
                assert ours.tokens == ids, (text, parse_special)
            else:  # `test_control_ids.py` has the right ids for such texts.
                control = set(tok.vocab.special.values()) - {tok.vocab.unk_id}
                assert control.isdisjoint(tok.encode(text, parse_special=False).tokens), text
            skip = index % 3 == 0
            assert tok.decode(ids, skip_special_tokens=skip) == reference.decode(ids, skip), text


def check_against_tiktoken(tok, reference, cases):
    for text in cases:
        ids = reference.encode(text, allowed_special="all")
        assert tok.encode(text, parse_special=True).tokens == ids, text
        assert tok.encode(text, parse_special=False).tokens == reference.encode_ordinary(text), text
        assert tok.decode(ids) == reference.decode(ids)


def check_parts_add_up(tok, cases):
    """Fed a byte or a few at a time, a counter cuts nearly wherever it believes that it may."""
    rng = random.Random(0)
    for text in cases:
        options = {"parse_special": rng.random() < 0.8, "add_special_tokens": rng.random() < 0.5}
        counter = tok._backend.counter(*options.values())
        data, step = text[:400].encode(), rng.choice([1, 1, 2, 7])
        for start in range(0, len(data), step):
            counter.push(data[start : start + step])
        whole = tok.encode(text[:400], **options)
        assert counter.finish() == (whole.num_tokens, whole.num_chars), (text, options)


def check_documents(tok, cases):
    """A document keeps its text in parts too, and finds a token within its part."""
    text = "".join(cases)[:60_000]
    document, offsets = tok.document(text), tok.offsets(text)
    assert document.num_tokens == len(offsets)
    indexes = range(0, len(offsets), len(offsets) // 40)
    assert [document.token_span(index) for index in indexes] == [offsets[i] for i in indexes]


def check_offsets(tok, cases):
    """Offsets ascend within the text, and a token of ASCII letters or digits lies where they do."""
    compared = 0
    special = set(tok.vocab.added.values()) | {tok.vocab.unk_id}
    for text in cases:
        offsets = tok.offsets(text, add_special_tokens=True)
        assert len(offsets) == tok.count(text, add_special_tokens=True), text
        assert all(0 <= start <= end <= len(text) for start, end in offsets), text
        assert [start for start, _ in offsets] == sorted(start for start, _ in offsets), text
        for id, (start, end) in zip(tok.encode(text).tokens, tok.offsets(text), strict=True):
            token, covered = tok.vocab.token_bytes(id).strip().lower(), text[start:end]
            # What is not ASCII may have been normalised to it, and `tokenizers` misplaces DEL.
            if token.isalnum() and covered.isascii() and "\x7f" not in text and id not in special:
                assert "".join(filter(str.isalnum, covered)).lower().encode() == token, text
                compared += 1
    assert compared
