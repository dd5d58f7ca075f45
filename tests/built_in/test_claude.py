"""Claude's counts against ctok's and the API's, and everything else that is built on its ids."""

import hashlib
import lzma
import random
import runpy
import sys

import pytest

import omnitok
from devkit import corpus, texts
from devkit.built_in import CLAUDE, claude_count, ctok, ctok_wheel
from devkit.fixtures import ROOT

OLD, MIDDLE, NEW = CLAUDE

# Something of every kind of character, and each one that has a rule of its own.
PARTS = [
    *"    \n\n\r\t'''.,=(\"1aZ\0\x01\xa0\u3000\ue000\ufdd0",
    *["s", "ll", "word", "Word", "NASA", "WiFi", "\r\n", "ΟΔΟΣ", "ÉCOLE", "ⅠⅡ"],
    *"éİẞϴǅℂⒶⓩᛮ中。〄한😀’“—×»²½٣१０\u0301\u0338\u0345\u05b0\u093e\u094d\u0958\u0e32\u0e4d",
    *"\u1100\u1161\u200d\ufe0f",
]


@pytest.fixture(params=CLAUDE)
def tok(request):
    return omnitok.from_pretrained(request.param)


def mixtures(count, seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        yield "".join(rng.choices(rng.sample(PARTS, 7), k=rng.randrange(14)))


def assert_counts(tok, inputs):
    for text in inputs:
        assert tok.count(text) == claude_count(tok.name, text), ascii(text[:200])


def test_a_sentence_in_each_family():
    tokens = {}
    for model in CLAUDE:
        tok = omnitok.from_pretrained(model)
        assert (tok.exact, tok.engine) == (False, "omnitok")
        tokens[model] = [tok.vocab.token(id) for id in tok.encode("hello, world").tokens]
    assert tokens[OLD] == ["⟨bow⟩hello⟨eow⟩", ",⟨eow⟩", "⟨bow⟩world⟨eow⟩"]
    assert tokens[MIDDLE] == tokens[NEW] == ["⟨bow⟩h", "ello⟨eow⟩", ",⟨eow⟩", "⟨bow⟩world⟨eow⟩"]


@pytest.mark.slow
def test_each_probe_has_the_count_that_the_api_gave(tok):
    version, frame = CLAUDE[tok.name]
    probes = [record for record in ctok().pieces(version).values() if "probe" in record]
    assert len(probes) > 15_000
    if tok.name == NEW:  # they were sent to 4.7, whose frame differs
        assert_counts(tok, [record["probe"] for record in probes])
    else:
        assert [r for r in probes if tok.count(r["probe"]) + frame != r["raw"]] == []


@pytest.mark.slow
def test_hard_and_random_texts(tok):
    runs = [
        text[:300] + text[-300:] for kind, text in texts.hard_cases() if kind.startswith("run_")
    ]
    endings = [start + "\n" * count for start in ("", " ", "a.") for count in range(140)]
    assert_counts(tok, [*runs, *endings, *texts.random_texts(1000), *mixtures(10_000)])
    # ctok reads a pair of surrogates as two broken characters, and omnitok as the one they spell.
    hard = (text.encode("utf-16", "surrogatepass") for text in texts.short_hard_texts())
    assert_counts(tok, [text.decode("utf-16", "replace") for text in hard])


@pytest.mark.slow
@pytest.mark.parametrize("kind", corpus.KINDS)
def test_the_corpora(tok, kind):
    assert_counts(tok, [text[:5000] for text in corpus.documents(kind, 2)[:30]])


@pytest.mark.slow
def test_every_code_point_of_the_basic_plane_in_context(tok):
    basic_plane = zip(range(31), texts.every_code_point(" {0} {0}'s A{0}BC"), strict=False)
    # ctok takes its categories from Python, and Python 3.11 does not know this mark.
    unknown = "\u0cf3" if sys.version_info < (3, 12) else ""
    assert_counts(tok, [text.replace(unknown, "") for _, text in basic_plane])


@pytest.mark.slow
def test_a_document_follows_random_edits(tok):
    rng, text = random.Random(1), "".join(mixtures(120, seed=2))
    document = tok.document(text)
    for new in mixtures(150, seed=3):
        start = rng.choice([0, len(text), *(rng.randrange(len(text)) for _ in range(4))])
        end = min(len(text), start + rng.randrange(14))
        document.replace(start, end, new)
        text = text[:start] + new + text[end:]
        assert document.num_tokens == claude_count(tok.name, text)


def test_decoding_gives_the_normalized_text_whole_and_token_by_token(tok):
    version, _ = CLAUDE[tok.name]
    for text in [*mixtures(1000), "It's NASA's ÉCOLE, 'Quoted' and X"]:
        ids = tok.encode(text).tokens
        # A title-case digraph inside a capitalized word is lowered with the rest.
        expected = ctok().normalize(text, version).rstrip("\n").replace("ǅ", "ǆ")
        if tok.name != NEW and text.startswith(" ") and not expected.startswith("  "):
            expected = expected[1:]
        assert tok.decode(ids).replace("ǅ", "ǆ") == expected, ascii(text)
        decoder = tok.stream_decoder()
        assert "".join(map(decoder.push, ids)) + decoder.finish() == tok.decode(ids)
    with pytest.raises(ValueError):
        tok.decode([len(tok.vocab)])


def test_offsets_give_each_token_its_text():
    text = "Hello,  wo\x01rld — it’s 😀\n"
    offsets = omnitok.from_pretrained(OLD).offsets(text)
    expected = ["Hello", ",", "  ", "wo\x01rld", " —", " it", "’s", " ", "😀", "😀"]
    assert [text[start:end] for start, end in offsets] == expected


def test_offsets_are_in_order_and_in_the_text(tok):
    for text in [*mixtures(1000), "a" + "\n" * 200]:
        offsets = tok.offsets(text)
        assert len(offsets) == tok.count(text)
        assert all(0 <= start < end <= len(text) for start, end in offsets), ascii(text)
        assert [start for start, _ in offsets] == sorted(start for start, _ in offsets)


def test_batches_and_budgets(tok):
    lines = list(mixtures(300))
    assert tok.count_batch(lines) == [tok.count(line) for line in lines]
    assert [e.tokens for e in tok.encode_batch(lines)] == [tok.encode(t).tokens for t in lines]
    text = "The QUICK brown fox, it's said, jumps over 12 lazy dogs.\n\n" * 40
    count = claude_count(tok.name, text)
    assert tok.fits(text, count) and not tok.fits(text, count - 1)
    for keep in ("start", "end", "ends"):
        assert 45 <= claude_count(tok.name, tok.truncate(text, 50, keep=keep)) <= 50
    chunks = tok.chunk(text, 64)
    assert "".join(chunk.text for chunk in chunks) == text
    assert all(c.num_tokens == claude_count(tok.name, c.text) <= 64 for c in chunks)


def test_a_long_text_is_shared_between_threads_at_safe_cuts(tok):
    text = "".join(mixtures(2000)) + " end"
    repeats = 400_000 // len(text)
    each_further = tok.count(text * 2) - tok.count(text)
    assert tok.count(text * repeats) == tok.count(text) + (repeats - 1) * each_further


@pytest.mark.parametrize(
    ("model", "digest"), [(OLD, "0f1970edac2bbaa7"), (NEW, "3d4fb02c969be465")]
)
def test_ids_never_change(model, digest):
    vocab = omnitok.from_pretrained(model).vocab
    tokens = [vocab.token(id) for id in range(len(vocab))]
    assert hashlib.sha256(repr(tokens).encode()).hexdigest()[:16] == digest
    assert [vocab.id(token) for token in tokens] == list(range(len(vocab)))


def test_the_file_of_pieces_is_what_its_script_makes():
    script = runpy.run_path(str(ROOT / "tools/claude_pieces.py"))
    assert lzma.decompress(script["DESTINATION"].read_bytes()) == script["content"](ctok_wheel())
