"""Grok 2's format, on a vocabulary of single bytes: no package has the real one."""

import json

import pytest

import omnitok
from tests.chat.chats import QUESTION, said

SEPARATOR = 256
VOCABULARY = {
    "regular_tokens": [{"bytes": [byte], "token": byte} for byte in range(256)],
    "special_tokens": [{"bytes": [*b"<|separator|>"], "token": SEPARATOR}],
    "word_split": "V1",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tokenizer.tok.json").write_text(json.dumps(VOCABULARY))
    return tmp_path


def test_a_typed_separator_is_text(folder):
    tok = omnitok.from_pretrained(folder)
    ids = tok.apply_chat_template([said("user", "<|separator|>")], tokenize=True)
    assert ids == [*b"Human: <|separator|>", SEPARATOR, *b"\n\n"]


def test_the_models_own_template_comes_first(folder):
    (folder / "tokenizer_config.json").write_text('{"chat_template": "{{ bos_token }}!"}')
    assert omnitok.from_pretrained(folder).apply_chat_template(QUESTION) == "<|separator|>!"
