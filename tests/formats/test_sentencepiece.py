"""SentencePiece's `.model`, compared with `sentencepiece`."""

import shutil

import pytest
from sentencepiece import SentencePieceProcessor

import omnitok
from devkit import models, texts
from devkit.cache import cached
from tests.formats import checks


def alone(repo, file):
    """With no configuration beside it, a file means what it does to sentencepiece."""
    folder = cached(f"alone-{file}", lambda folder: shutil.copy(models.hub(repo) / file, folder))
    return folder / file


FILES = {
    "v1": lambda: models.mistral("tokenizer.model.v1"),
    "v2": lambda: models.mistral("mistral_instruct_tokenizer_240216.model.v2"),
    "v3": lambda: models.mistral("mistral_instruct_tokenizer_240323.model.v3"),
    "v7": lambda: models.mistral("mistral_instruct_tokenizer_241114.model.v7"),
    "v7m1": lambda: models.mistral("mistral_instruct_tokenizer_241114.model.v7m1"),
    "t5": lambda: alone(models.T5, "spiece.model"),
    "xlm-r": lambda: alone(models.XLM_ROBERTA, "sentencepiece.bpe.model"),
}


@pytest.fixture(scope="module", params=FILES)
def real(request):
    file = FILES[request.param]()
    return omnitok.from_pretrained(file), SentencePieceProcessor(str(file))


@pytest.mark.slow
def test_ids_and_text_are_the_references(real):
    tok, reference = real
    symbols = tok.vocab.added.keys() - tok.vocab.special.keys()
    for text in [*checks.texts_for(tok), *checks.texts_around(sorted(symbols))]:
        ids = reference.encode(text)
        assert tok.encode(text, parse_special=False).tokens == ids, text
        if reference.unk_id() not in ids:
            assert tok.decode(ids) == reference.decode(ids), text


def test_a_lone_space_decodes_as_in_the_reference(real):
    tok, reference = real
    space, word = reference.piece_to_id("▁"), reference.piece_to_id("▁the")
    for ids in [[space, word], [space, space, word], [word, space, word], [word, space, space]]:
        decoder = tok.stream_decoder()
        streamed = "".join(map(decoder.push, ids)) + decoder.finish()
        assert tok.decode(ids) == streamed == reference.decode(ids)


def test_a_long_text_is_rounded_as_the_reference_rounds_it(real):
    text = "".join(checks.plain_texts()) * 2
    assert real[0].encode(text, parse_special=False).tokens == real[1].encode(text)


def test_every_character_is_normalized_as_the_reference_does():
    tok, reference = (
        omnitok.from_pretrained(FILES["t5"]()),
        SentencePieceProcessor(str(FILES["t5"]())),
    )
    for text in list(texts.every_code_point("a{0} "))[:64]:
        assert tok.encode(text).tokens == reference.encode(text)


@pytest.mark.slow
def test_parts_add_up_and_offsets_are_in_order(real):
    checks.check_parts_add_up(real[0], checks.texts_for(real[0]))
    checks.check_offsets(real[0], checks.texts_for(real[0]))


def test_vocab_is_the_references(real):
    vocab, reference = real[0].vocab, real[1]
    pieces = [reference.id_to_piece(id) for id in range(len(reference))]
    assert [vocab.token(id) for id in range(len(vocab))] == pieces
    assert all(vocab.id(pieces[id]) == id for id in [*range(1100), *range(0, len(pieces), 97)])
    assert (vocab.eos_id, vocab.unk_id) == (reference.eos_id(), reference.unk_id())


def test_spaces_bytes_and_markers():
    tok = omnitok.from_pretrained(FILES["v1"]())
    ids = tok.encode("Hi there\n", add_special_tokens=True).tokens
    assert [tok.vocab.token(id) for id in ids] == ["<s>", "▁Hi", "▁there", "<0x0A>"]
    assert [tok.vocab.token_bytes(id) for id in ids] == [b"<s>", b" Hi", b" there", b"\n"]
    assert tok.offsets("Hi▁there\n") == [(0, 2), (2, 8), (8, 9)]
    assert tok.vocab.id(b"A") == tok.vocab.id("A") != tok.vocab.id("<0x41>")


def test_offsets_are_those_of_the_text_before_it_was_normalized():
    tok = omnitok.from_pretrained(FILES["t5"]())
    text = "  the   ﬁrst 中文 one "
    assert [text[start:end].strip() for start, end in tok.offsets(text)] == [
        "the",
        "ﬁrst",
        "",
        "中文",
        "one",
    ]
