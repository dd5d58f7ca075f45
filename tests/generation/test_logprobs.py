"""Positions, their texts and their containers."""

import json
from random import Random

import numpy as np
import pytest

import omnitok
from devkit import models
from omnitok.logprobs import FlatLogprobs, Logprob, LogprobsProcessor

TEXTS = [
    "Hello, world. Don't stop!",
    "鬱蒼とした森、𠮷野家 한국어",
    "🦙👨‍👩‍👧 and 🇯🇵",
    "a genuine \ufffd, and one more \ufffd",
    "  ᚠᛇᚻ\n\ttabs  and spaces ",
]

both_containers = pytest.mark.parametrize("flat", [False, True])


def feed(update, ids, rivals=lambda: []):
    for id in ids:
        row = [id, *rivals()]
        update([row], [[-1.0] * len(row)], [1])


def chosen_texts(positions):
    return [next(iter(position.values())).decoded_token for position in positions if position]


def check_texts_add_up(tok):
    random = Random(0)
    fragments = tok.encode("🦙𠮷ᚠ").tokens

    def rivals():
        return [*random.choices(fragments, k=2), random.randrange(len(tok.vocab) + 50)]

    for text in TEXTS:
        for marked in (False, True):
            ids = tok.encode(text, add_special_tokens=marked).tokens
            processor = LogprobsProcessor(tok, logprobs=3, flat=marked)
            feed(processor.update_sample, ids, rivals)
            assert "".join(chosen_texts(processor.logprobs)) == tok.decode(ids)


def test_chosen_texts_add_up_whatever_the_rivals(tok):
    check_texts_add_up(tok)


@pytest.mark.parametrize("repo", [models.BERT, models.T5])
def test_chosen_texts_add_up_under_other_decoders(repo):
    check_texts_add_up(omnitok.from_pretrained(models.hub(repo)))


def test_chosen_texts_add_up_on_broken_characters(tok):
    random, [*_, whole] = Random(0), tok.encode("a").tokens
    pool = tok.encode("🦙𠮷ᚠ a  b").tokens
    for _ in range(100):
        ids = [*random.choices(pool, k=8), whole]
        processor = LogprobsProcessor(tok, logprobs=0)
        feed(processor.update_sample, ids)
        assert "".join(chosen_texts(processor.logprobs)) == tok.decode(ids)


def test_prompt_and_output_add_up_wherever_they_meet(tok):
    ids = tok.encode("One two 🦙𠮷 three").tokens
    for cut in range(1, len(ids)):
        processor = LogprobsProcessor(tok, logprobs=0, prompt_logprobs=0, prompt=ids[:cut])
        feed(processor.update_sample, ids[cut:])  # first, to show that it is no context
        feed(processor.update_prompt, ids[1:cut])
        texts = chosen_texts([*processor.pop_prompt_logprobs(), *processor.logprobs])
        assert tok.decode(ids[:1]) + "".join(texts) == tok.decode(ids)


def test_a_rival_shows_what_it_would_have_completed(smollm2):
    start, middle, llama = smollm2.encode(" 🦙").tokens
    fox, letter = smollm2.vocab.id(b"\x8a"), smollm2.vocab.id(b"a")
    processor = LogprobsProcessor(smollm2, logprobs=3)
    feed(processor.update_sample, [start, middle])
    feed(processor.update_sample, [llama], lambda: [fox, letter, 60_000])
    assert chosen_texts(processor.logprobs) == [" ", "", "🦙"]
    assert [(e.decoded_token, e.token_bytes) for e in processor.logprobs[2].values()] == [
        ("🦙", b"\x99"),
        ("🦊", b"\x8a"),
        ("\ufffda", b"a"),
        ("", b""),
    ]


@both_containers
@pytest.mark.parametrize("convert", [list, np.array])
def test_ranks_repeats_and_surplus_columns(flat, convert):
    processor = LogprobsProcessor(None, logprobs=2, flat=flat)
    ids, logprobs = [[9, 5, 6, 7], [6, 5, 6, 7]], [[-8, -1, -2, -3], [-2.5, -1, -2, -3]]
    processor.update_sample(convert(ids), convert(logprobs), convert([40, 3]))
    assert [list(position.items()) for position in processor.logprobs] == [
        [(9, Logprob(-8, 40)), (5, Logprob(-1, 1)), (6, Logprob(-2, 2))],
        [(6, Logprob(-2, 2)), (5, Logprob(-1, 1))],
    ]
    assert processor.cumulative_logprob == -10.5


@pytest.mark.parametrize(("count", "kept"), [(0, [9]), (-1, [9, 5, 6])])
def test_no_alternatives_or_all(count, kept):
    processor = LogprobsProcessor(None, logprobs=count)
    feed(processor.update_sample, [9], lambda: [5, 6])
    assert list(processor.logprobs[0]) == kept


def test_what_is_off_is_none_and_takes_no_rows():
    processor = LogprobsProcessor(None)
    assert processor.logprobs is processor.cumulative_logprob is None
    assert processor.pop_prompt_logprobs() is None
    for update in (processor.update_sample, processor.update_prompt):
        with pytest.raises(ValueError, match="are off"):
            feed(update, [1])
    with pytest.raises(ValueError, match="-1 for all"):
        LogprobsProcessor(None, logprobs=-2)


@both_containers
def test_popping_forgets_the_prompt_and_keeps_the_container(flat):
    processor = LogprobsProcessor(None, prompt_logprobs=0, flat=flat)
    feed(processor.update_prompt, [5, 6])
    first = processor.pop_prompt_logprobs()
    assert list(first) == [{} if flat else None, {5: Logprob(-1, 1)}, {6: Logprob(-1, 1)}]
    assert len(processor.pop_prompt_logprobs()) == 0
    feed(processor.update_prompt, [7])
    later = processor.pop_prompt_logprobs()
    assert list(later) == [{7: Logprob(-1, 1)}]
    assert type(first) is type(later) is (FlatLogprobs if flat else list)


@pytest.mark.parametrize(
    "rows",
    [
        ([[1, 2]], [[-1.0]], [1]),
        ([[1, 2], [1]], [[-1.0, -2.0], [-1.0]], [1, 1]),
        ([[1], [2]], [[-1.0]], [1, 1]),
        ([[1]], [[-1.0]], []),
        ([[]], [[]], [1]),
        ([[1], [-1]], [[-1.0], [-1.0]], [1, 1]),
    ],
)
def test_bad_rows_are_refused_whole(smollm2, rows):
    processor = LogprobsProcessor(smollm2, logprobs=1, prompt_logprobs=1)
    for update in (processor.update_sample, processor.update_prompt):
        with pytest.raises(ValueError, match="must"):
            update(*rows)
    assert (processor.logprobs, processor.cumulative_logprob) == ([], 0.0)
    assert processor.pop_prompt_logprobs() == [None]


def test_the_flat_container_slices_and_only_grows():
    processor = LogprobsProcessor(None, logprobs=1, flat=True)
    feed(processor.update_sample, [5, 6, 7], lambda: [6])
    flat = processor.logprobs
    assert (flat.token_ids, flat.ranks) == ([5, 6, 6, 6, 7, 6], [1] * 6)
    tail = flat[1:]
    assert (tail.token_ids, tail.start_indices, tail.end_indices) == ([6, 6, 7, 6], [0, 2], [2, 4])
    for part in (slice(0, 0), slice(None, None, -2), slice(-2, 99)):
        assert list(flat[part]) == list(flat)[part]
    assert flat[:] == flat != tail

    flat.extend([None, {8: Logprob(-3, 2, "x", b"x")}])
    assert (flat[-2], flat[-1], len(flat)) == ({}, {8: Logprob(-3, 2, "x", b"x")}, 5)
    with pytest.raises(TypeError, match="appended"):
        flat[0] = {}
    with pytest.raises(TypeError, match="appended"):
        del flat[0]
    with pytest.raises(TypeError, match="appended"):
        flat.insert(0, {})


@both_containers
def test_openai_content(flat):
    processor = LogprobsProcessor(omnitok.from_pretrained("gpt2"), logprobs=2, flat=flat)
    a, b, c = 64, 65, 66
    processor.update_sample([[b, a, b], [c, a, b]], [[-2, -1, -2], [-np.inf, -1, -2]], [2, 2])
    top = [
        {"token": "a", "logprob": -1, "bytes": [97]},
        {"token": "b", "logprob": -2, "bytes": [98]},
    ]
    content = json.loads(json.dumps(processor.openai_content(), allow_nan=False))
    assert content == [
        {**top[1], "top_logprobs": top},
        {"token": "c", "logprob": -9999, "bytes": [99], "top_logprobs": top},
    ]
    assert processor.openai_content(1) == content[1:]
