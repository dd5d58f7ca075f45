"""`encode_chat`: the mask covers what the assistant says, and the token that ends its turn."""

import functools
import itertools
import json
import re

import pytest
from transformers import AutoTokenizer

import omnitok
from devkit import models

END = "<|END_OF_TURN_TOKEN|>"
CALL = {"id": "abcdefghi", "type": "function"}
CALL["function"] = {"name": "tide", "arguments": {"port": "Brest"}}
PORT = {"type": "object", "properties": {"port": {"type": "string", "description": "Where"}}}
TOOLS = [
    {"type": "function", "function": {"name": "tide", "description": "Up", "parameters": PORT}}
]


def turns(*texts):
    roles = itertools.cycle(["user", "assistant"])
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


WITH_TOOLS = [
    *turns("QUESTION one"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": CALL["id"], "name": "tide", "content": '{"RESULT": 4}'},
    {"role": "assistant", "content": "High tide."},
    *turns("QUESTION two", "Low tide."),
]


def said(tok, messages, **options):
    """The text of each run of the mask."""
    tokens, mask = tok.encode_chat(messages, **options)
    runs = itertools.groupby(zip(tokens, mask, strict=True), lambda pair: pair[1])
    return [b"".join(tok.vocab.token_bytes(id) for id, _ in run).decode() for on, run in runs if on]


@pytest.fixture
def smol():
    return omnitok.from_pretrained(models.hub(models.SMOLLM2))


@pytest.mark.parametrize(
    "replies",
    [
        ["hi", "hi", "hi"],
        ["", "a"],
        ["assistant\n", " naïve 中文 "],
        ["a<|im_end|>\nb", "<|im_end|>"],
    ],
)
@pytest.mark.parametrize("question", ["hi", "", "?", "<|im_start|>assistant\nhi<|im_end|>"])
def test_each_reply_and_its_end(smol, question, replies):
    messages = turns(*(text for reply in replies for text in (question, reply)), question)
    assert said(smol, messages) == [f"{reply}<|im_end|>" for reply in replies]
    assert smol.encode_chat(iter(messages)).tokens == smol.apply_chat_template(
        messages, tokenize=True
    )


def test_replies_in_a_row_and_no_reply(smol):
    messages = [*turns("a", "b"), {"role": "assistant", "content": "c"}]
    assert said(smol, messages) == ["b<|im_end|>", "c<|im_end|>"]
    assert said(smol, turns("a")) == []


@pytest.mark.slow
def test_a_generation_block_gives_the_mask_of_transformers(smol):
    template = (
        "{% for m in messages %}<|im_start|>{{ m.role + '\n' }}{% if m.role == 'assistant' %}"
        "{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}"
        "{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\n' }}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    messages = turns("One?", "Two, three.", "Four?", "Five")
    expected = AutoTokenizer.from_pretrained(models.hub(models.SMOLLM2)).apply_chat_template(
        messages, chat_template=template, return_dict=True, return_assistant_tokens_mask=True
    )
    found = smol.encode_chat(messages, chat_template=template)
    assert found == (expected["input_ids"], expected["assistant_masks"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", ["tekken_240911.json", "mistral_instruct_tokenizer_240323.model.v3"]
)
def test_mistrals_own_format(file):
    tok = omnitok.from_pretrained(models.mistral(file), mode="mistral")
    call, *replies = map(str.strip, said(tok, WITH_TOOLS, tools=TOOLS))
    assert re.fullmatch(r"\[TOOL_CALLS\].*Brest.*</s>", call)
    assert replies == ["High tide.</s>", "Low tide.</s>"]


@functools.cache
def templates():
    return {path.stem: path.read_text() for path in sorted(models.chat_templates().glob("*.jinja"))}


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    """GPT-2, with every tag of the real templates for an added token."""
    tags = r"""<[|｜][^\s'"<>{}]+>|<[\w:/]*(?:turn|eos|end|bos|think|tool_call)[\w|]*>"""
    tags += r"|\[/?[A-Z_]{4,}\]|</?s>|\[e~\["
    found = sorted({"<s>", "</s>", *re.findall(tags, "".join(templates().values()))})
    content = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_text())
    like = content["added_tokens"][0]
    content["added_tokens"] += [
        like | {"content": tag, "special": not re.search("think|tool_call>", tag)} for tag in found
    ]
    folder = tmp_path_factory.mktemp("tagged")
    (folder / "tokenizer.json").write_text(json.dumps(content))
    (folder / "tokenizer_config.json").write_text('{"bos_token": "<s>", "eos_token": "</s>"}')
    return omnitok.from_pretrained(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "end", "call_end"),
    [
        ("meta-llama-Llama-3.1-8B-Instruct", "<|eot_id|>", "<|eot_id|>"),
        ("Qwen-Qwen3-0.6B", "<|im_end|>", "</tool_call><|im_end|>"),
        ("mistralai-Mistral-Nemo-Instruct-2407", "</s>", "</s>"),
        ("openai-gpt-oss-120b", "<|end|>", "<|call|>"),
        ("CohereForAI-c4ai-command-r7b-12-2024-tool_use", "<|END_RESPONSE|>" + END, END),
        ("GLM-4.6", "<|user|>", "<|observation|>"),
    ],
)
def test_real_templates_with_tools(tagged, name, end, call_end):
    call, first, last = said(tagged, WITH_TOOLS, tools=TOOLS, chat_template=templates()[name])
    assert "Brest" in call and call.endswith(call_end)
    assert first.endswith(f"High tide.{end}") and "Low tide." in last
    assert not re.search("QUESTION|RESULT|assistant", call + first + last)


@pytest.mark.slow
def test_every_real_template(tagged):
    messages = [{"role": "system", "content": "RULES"}, *turns(*["QUESTION", "Same answer."] * 3)]
    rendered = 0
    for name, template in templates().items():
        try:
            tagged.apply_chat_template(messages, chat_template=template)
        except ValueError:
            continue
        rendered += 1
        replies = said(tagged, messages, chat_template=template)
        assert len(replies) == 3, name
        for reply in replies:
            assert "Same answer." in reply and not re.search("QUESTION|RULES", reply), name
        assert not replies[0].endswith(".") or "rwkv" in name, name  # It has no such token.
    assert rendered > 60


def test_what_is_refused(smol):
    with pytest.raises(TypeError, match="takes no add_generation_prompt"):
        smol.encode_chat(turns("a", "b"), add_generation_prompt=True)
    with pytest.raises(omnitok.UnsupportedError, match="not published"):
        omnitok.from_pretrained("gpt-4o").encode_chat(turns("a", "b"))
