"""`encode_chat`: the mask covers what the assistant says, and the token that ends its turn."""

import collections
import functools
import itertools
import json
import re

import jinja2
import numpy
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


@pytest.mark.parametrize("backend", ["native", "python"])
def test_each_reply_and_its_end(backend):
    tok = omnitok.from_pretrained(models.hub(models.SMOLLM2), backend=backend)
    messages = turns("<|im_start|>assistant\nhi", "a<|im_end|>\nb", "", " naïve 中文 ")
    assert said(tok, messages) == ["a<|im_end|>\nb<|im_end|>", " naïve 中文 <|im_end|>"]
    assert tok.encode_chat(iter(messages)).tokens == tok.apply_chat_template(
        messages, tokenize=True
    )


def test_lists_may_be_numpy_arrays_as_pandas_reads_them(smol):
    messages = turns("a", numpy.array([{"type": "text", "text": "b"}]))
    assert said(smol, numpy.array(messages)) == ["b<|im_end|>"]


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
    paths = [*models.chat_templates().glob("*.jinja"), *models.trl_templates().glob("*.jinja")]
    return {path.stem: path.read_text() for path in sorted(paths)}


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    """GPT-2, with every tag of the real templates for an added token."""
    tags = r"""<[|｜][^\s'"<>{}]+>|<[\w:/]*(?:turn|eos|end|bos|think|tool_call)[\w|]*>"""
    tags += r"|\[/?[A-Z_]{4,}\]|</?s>|\[e~\[|<\w+\|>"
    found = sorted({"<s>", "</s>", *re.findall(tags, "".join(templates().values()))})
    content = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_text())
    like = content["added_tokens"][0]
    content["added_tokens"] += [
        like | {"content": tag, "special": not re.search("think|tool_call>", tag)} for tag in found
    ]
    folder = tmp_path_factory.mktemp("tagged")
    (folder / "tokenizer.json").write_text(json.dumps(content))
    config = {"bos_token": "<s>", "eos_token": "</s>", "tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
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


@pytest.mark.slow
def test_replies_that_are_hard_to_tell_apart(tagged):
    def replies(name, messages, **options):
        return said(tagged, messages, chat_template=templates()[name], **options)

    both = [WITH_TOOLS[0], {**WITH_TOOLS[1], "content": "Looking."}, *WITH_TOOLS[2:4]]
    call, text = replies("google-gemma-4-31B-it", both, tools=TOOLS)
    assert "Brest" in call and "RESULT" not in call and text == "Looking.<turn|>\nHigh tide.<turn|>"
    in_a_row = [*turns("a", "One."), {"role": "assistant", "content": "Two."}, *turns("b")]
    for name, end in [("Qwen-Qwen3-0.6B", "<|im_end|>"), ("MiniMax-M2", "[e~[")]:
        assert replies(name, in_a_row) == [f"One.{end}", f"Two.{end}"]
    empty = turns("a", "", "b", "c")
    assert replies("openai-gpt-oss-120b", empty)[0] == "<|channel|>final<|message|><|end|>"
    assert replies("GLM-4.6", empty)[0] == "\n<think></think><|user|>"


#: Where our mask differs from TRL's by more than whitespace: what we add (+) or leave out (-). Ours
#: starts exactly where the template's own prompt for a reply ends.
TRL_DIFFERENCES = {
    # The prompt ends in `<think>`, so the model never writes that tag.
    "nemotron_3": {"-<think>"},
    # The prompt ends in `<think>`, so the model does write the tag that closes it.
    "deepseekv4_1": {"+</think>"},
}


@pytest.mark.slow
def test_masks_are_those_of_trls_training_templates(tagged):
    reference = AutoTokenizer.from_pretrained(tagged.name)
    plain = [{"role": "system", "content": "RULES"}, *turns("One?", "Two.", "Three?", "Four.")]
    compared = collections.Counter()
    for name, template in templates().items():
        for messages, tools in [(plain, None), (plain[1:], None), (WITH_TOOLS, TOOLS)]:
            if not name.endswith("_training") or name.startswith(("idefics", "smolvlm_t", "llava")):
                continue  # Vision models take only parts, which transformers does not make.
            options = {"tools": tools, "chat_template": template}
            try:
                theirs = reference.apply_chat_template(
                    messages, return_assistant_tokens_mask=True, **options
                )
            except jinja2.TemplateError:
                continue  # It has no role for a system prompt or a result.
            try:
                tokens, mask = tagged.encode_chat(messages, **options)
            except omnitok.UnsupportedError as error:
                # transformers trains on such a chat without its tools or its calls.
                assert tools and "leaves out" in str(error), name
                continue
            assert tokens == theirs["input_ids"], name
            differences = {
                "+-"[their_bit] + tagged.decode([id]).strip()
                for id, our_bit, their_bit in zip(
                    tokens, mask, theirs["assistant_masks"], strict=True
                )
                if our_bit != their_bit
            }
            known = (found for start, found in TRL_DIFFERENCES.items() if name.startswith(start))
            # Most of TRL's masks take the newline after the token that ends a turn, and some leave
            # out the blank line of an empty `<think>` block, which is past the prompt's end.
            assert differences - {"-", "+"} <= next(known, set()), name
            compared[bool(tools)] += 1
    assert compared[False] > 170 and compared[True] > 55


def test_what_is_refused(smol):
    with pytest.raises(TypeError, match="takes no add_generation_prompt"):
        smol.encode_chat(turns("a", "b"), add_generation_prompt=True)
    with pytest.raises(ValueError, match="nothing to train on"):
        smol.encode_chat(turns("a"))
    with pytest.raises(omnitok.UnsupportedError, match="not published"):
        omnitok.from_pretrained("gpt-4o").encode_chat(turns("a", "b"))
