"""Which engine runs each model, and that each of its safe cuts is safe."""

import random
import re

import pytest
from tokenizers import Tokenizer

import omnitok
from devkit import models
from devkit.fixtures import ROOT
from tests.formats import checks, rebuilt

pytestmark = pytest.mark.slow


def hub(repo):
    return lambda: models.hub(repo)


#: By their names in `docs/formats.md`.
TOKENIZER_JSON = {
    "GPT-2": hub(models.GPT2),
    "RoBERTa": hub(models.ROBERTA),
    "SmolLM2": hub(models.SMOLLM2),
    "Whisper": hub(models.WHISPER),
    "DeepSeek": lambda: models.deepseek().parent,
    "Falcon": rebuilt.falcon,
    "CLIP": rebuilt.clip,
    "ChatGLM": rebuilt.chatglm,
    "BERT": hub(models.BERT),
    "MiniLM": hub(models.MINILM),
    "MPNet": hub(models.MPNET),
    "XLM-R": hub(models.XLM_ROBERTA),
    "T5": hub(models.T5),
    "Flan-T5": hub(models.FLAN_T5),
}
VOCABULARIES = {
    **{name: lambda name=name: name for name in ["gpt-4o", "gpt-4", "gpt2", "gemini-2.5-pro"]},
    **{name: lambda name=name: name for name in ["claude-opus-4-6", "claude-opus-5"]},
    **{name: folder for name, folder in TOKENIZER_JSON.items() if name != "Falcon"},
    **{name: lambda name=name: models.gguf(name) for name in ["qwen2", "qwen35", "gemma-4"]},
    **{name: lambda name=name: models.gguf(name) for name in ["phi-3", "starcoder", "bert-bge"]},
    "cased BERT": hub("google-bert/bert-base-multilingual-cased"),
    "Llama 3": lambda: models.llama(3),
    "Tekken": lambda: models.mistral("tekken_240911.json"),
    "Mistral": lambda: models.mistral("tokenizer.model.v1"),
}

MARKS = "\u0301\u0323\u0338\u0345\u093f\u094d\u0e33\u0e4d\u3099\uff9e\ufe0f\u200c\u200d\U000e0061"
SPACES = "   \t\n\r\xa0\x85\u1680\u2003\u2028\u200b\u3000\ufeff▁"
CONTROLS = "\0\x01\x0b\x1c\x7f\xad\u0600\u0d4e\u202e\ufffd"
OTHERS = [*"axeZ19'.,</>=İΣ¨²ﬁ≮≯中。ष한\u1100\u1161😀", "'s", "\r\n", "word", "unk", "UNK>"]


def mixtures(tok, count):
    """Texts in which marks, odd spaces, controls and parts of added tokens meet."""
    rng, added = random.Random(0), list(tok.vocab.added) or ["a"]
    for _ in range(count):
        token = rng.choice(added)
        palette = [*rng.sample(MARKS, 2), *rng.sample(SPACES, 3), rng.choice(CONTROLS)]
        palette += [*rng.sample(OTHERS, 4), token, token[:2], token[2:].upper()]
        yield "".join(rng.choices(rng.sample(palette, 7), k=rng.randrange(2, 12)))


def check_cuts(tok):
    cut_count = 0
    for index, text in enumerate(mixtures(tok, 4000)):
        parse_special = index % 4 > 0
        whole = tok.encode(text, parse_special=parse_special).tokens
        for at, ids in tok._backend.encode_halves(text, parse_special):
            assert ids == whole, f"{text!a} cut at byte {at}"
            cut_count += 1
    assert cut_count > 300


@pytest.mark.parametrize("name", VOCABULARIES)
def test_the_halves_at_each_safe_cut_give_the_ids_of_the_whole(name):
    check_cuts(omnitok.from_pretrained(VOCABULARIES[name]()))


def test_so_do_those_of_the_tokenizers_engine(tmp_path):
    reference = Tokenizer.from_file(str(models.hub(models.FLAN_T5) / "tokenizer.json"))
    reference.add_tokens(["newword"])
    reference.save(str(tmp_path / "tokenizer.json"))
    tok = omnitok.from_pretrained(tmp_path)
    assert (tok.engine, tok.count("x\xa0\u093f " * 50_000)) == ("tokenizers", 100_001)
    check_cuts(tok)


def test_a_grapheme_that_becomes_a_space_is_not_cut_after():
    tok, unit = omnitok.from_pretrained(models.hub(models.FLAN_T5)), "x\xa0\u093f "
    assert (tok.count(unit * 50_000), tok.document(unit * 100).num_tokens) == (100_001, 201)


def test_graphemes_are_those_of_the_references_wheel():
    tok = omnitok.from_pretrained(models.hub(models.XLM_ROBERTA))
    assert tok.encode("\xa0\u094d\u0937").tokens == [6, 9750]


@pytest.mark.parametrize("name", ["Falcon", "CLIP", "ChatGLM", "MPNet", "Flan-T5", "T5"])
def test_ids_and_text_are_the_references(name):
    folder = TOKENIZER_JSON[name]()
    tok, reference = (
        omnitok.from_pretrained(folder),
        Tokenizer.from_file(f"{folder}/tokenizer.json"),
    )
    checks.check_against_tokenizers(tok, reference, [*checks.texts_for(tok), *mixtures(tok, 2000)])
    checks.check_offsets(tok, checks.texts_for(tok)[::3])
    checks.check_documents(tok, checks.texts_for(tok)[::-1])


def test_the_manual_names_each_models_engine():
    page = (ROOT / "docs/formats.md").read_text()
    rows = re.findall(r"^\| `tokenizer.json`.*?\| (.*?) \| `(\w+)`", page, re.M)
    stated = {name: engine for names, engine in rows for name in names.split(", ")}
    assert stated == {
        name: omnitok.from_pretrained(folder()).engine for name, folder in TOKENIZER_JSON.items()
    }
