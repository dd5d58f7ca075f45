"""Jinja templates, compared with transformers."""

import dataclasses
import subprocess
import sys
from datetime import date

import gguf
import pytest
from transformers import AutoTokenizer

import omnitok
from devkit import models
from tests.chat.chats import QUESTION, TALK, THOUGHTS, TOOLS, tool_use

pytestmark = pytest.mark.filterwarnings("ignore:.*never reads .enable_thinking")

CASES = [
    (QUESTION, {"add_generation_prompt": True}),
    (TALK, {"add_generation_prompt": True, "enable_thinking": False}),
    (TALK[1:], {}),
    (THOUGHTS, {}),
    (TALK[1:3], {"continue_final_message": True}),
    (tool_use(), {"tools": TOOLS, "add_generation_prompt": True}),
]


@pytest.fixture(scope="module")
def reference():
    return AutoTokenizer.from_pretrained(models.hub(models.SMOLLM2))


@pytest.mark.parametrize("backend", ["native", "tokenizers", "python"])
def test_smollm2_has_the_text_and_the_ids_of_transformers(reference, backend):
    tok = omnitok.from_pretrained(models.hub(models.SMOLLM2), backend=backend)
    for messages, options in CASES:
        text = reference.apply_chat_template(messages, tokenize=False, **options)
        ids = reference.apply_chat_template(messages, return_dict=False, **options)
        assert tok.apply_chat_template(messages, **options) == text
        assert tok.apply_chat_template(messages, tokenize=True, **options) == ids
    prompt = reference.apply_chat_template(TALK, add_generation_prompt=True, return_dict=False)
    assert tok.count_messages(TALK) == len(prompt)


@pytest.mark.slow
def test_every_template_of_llama_cpp_renders_as_in_transformers(smol, reference):
    paths = sorted(models.chat_templates().glob("*.jinja"))
    compared = set()
    for path in paths:
        for messages, options in CASES:
            options = {**options, "chat_template": path.read_text()}
            try:
                expected = reference.apply_chat_template(messages, tokenize=False, **options)
            except Exception as error:
                if 'concatenate str (not "dict")' in str(error):
                    continue  # It wants a call's arguments as text, and we convert them.
                with pytest.raises((ValueError, omnitok.FormatError)):
                    smol.apply_chat_template(messages, **options)
                continue
            assert smol.apply_chat_template(messages, **options) == expected, path.name
            ids = smol.apply_chat_template(messages, tokenize=True, **options)
            assert ids == smol.encode(expected).tokens, path.name
            compared.add(path)
    # A few need filters, variables or messages of their own, and transformers refuses them too.
    assert len(compared) >= 75


@pytest.mark.slow
def test_a_gguf_brings_its_template(reference):
    path = models.gguf("phi-3")
    source = gguf.GGUFReader(path).fields["tokenizer.chat_template"].contents()
    tokens = {"bos_token": "<s>", "eos_token": "<|endoftext|>"}
    expected = reference.apply_chat_template(TALK, chat_template=source, tokenize=False, **tokens)
    assert omnitok.from_pretrained(path).apply_chat_template(TALK) == expected


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "tokenizers"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_file_is_read_however_it_was_saved(smol_with, backend, encoding):
    folder = smol_with(chat_template="older")
    (folder / "chat_template.jinja").write_bytes("<é\r\n{{ messages|length }}\r\n".encode(encoding))
    tok = omnitok.from_pretrained(folder, backend=backend)
    assert tok.apply_chat_template(QUESTION) == "<é\n1"


def test_token_variables_follow_the_configuration(smol_with):
    source = "{{ bos_token }}/{{ eos_token }}/{{ sep_token }}"
    folder = smol_with(bos_token=None, eos_token={"content": "<|im_end|>"}, sep_token="|")
    (folder / "config.json").write_text('{"bos_token_id": 1}')
    tok = omnitok.from_pretrained(folder)
    assert tok.apply_chat_template(QUESTION, chat_template=source) == "/<|im_end|>/|"


def test_a_template_can_ask_the_date(smol):
    before = date.today()
    text = smol.apply_chat_template(QUESTION, chat_template="{{ strftime_now('%Y-%m-%d') }}")
    assert before <= date.fromisoformat(text) <= date.today()


def test_messages_may_be_objects_from_any_iterable(smol):
    Message = dataclasses.make_dataclass("Message", ["role", "content", "tool_calls"])
    messages = (Message(**message, tool_calls=None) for message in TALK)
    assert smol.count_messages(messages) == smol.count_messages(TALK)


def test_a_model_with_no_template_says_what_to_do():
    with pytest.raises(omnitok.UnsupportedError, match=r"no chat template.*chat_template"):
        omnitok.from_pretrained(models.hub(models.GPT2)).count_messages(QUESTION)


def test_the_extension_needs_no_jinja2():
    script = f"""
import sys, omnitok
for backend in ("native", "python"):
    tok = omnitok.from_pretrained({str(models.hub(models.SMOLLM2))!r}, backend=backend)
    tok.encode_chat({TALK!r}), tok.count_request({{"messages": {TALK!r}}})
assert "jinja2" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
