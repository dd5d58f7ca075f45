"""Threads that share a tokenizer, as they may, or a document or a decoder, as they should not."""

import contextlib
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import omnitok
from devkit import texts


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def together(count, work):
    """The result of `work(index)` in each of so many threads, which all start at once."""
    start = threading.Barrier(count)

    def run(index):
        start.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.slow
def test_eight_threads_share_a_tokenizer_from_its_first_call(model, request):
    tok = omnitok.from_pretrained(model, refresh=True)
    assert tok.engine == ("tokenizers" if "hf-engine" in request.node.name else "omnitok")
    # Long enough for a call to release the GIL.
    samples = ["".join(texts.random_texts(200, seed=seed)) for seed in range(4)]

    def use(index):
        text = samples[index % 4]
        ids = tok.encode(text, parse_special=index < 4).tokens
        parts = tok.count_batch(samples[:2]), tok.truncate(text, 100), tok.document(text).num_tokens
        return ids, tok.decode(ids), parts

    assert together(8, use) == [use(index) for index in range(8)]


def test_a_document_that_two_threads_edit_still_has_the_count_of_its_text():
    tok = omnitok.from_pretrained("gpt-4o")
    document = tok.document()

    def edit(seed):
        rng = random.Random(seed)
        for text in texts.random_texts(40, seed=seed):
            start = rng.randint(0, document.num_chars)
            end = rng.randint(start, max(start, document.num_chars))
            # By now the other thread may have taken that range away.
            with contextlib.suppress(ValueError):
                document.replace(start, end, text * rng.choice([1, 200]))
                document.count(0, start)

    together(2, edit)
    assert (document.num_tokens, document.num_chars) == tuple(tok.encode(document.text))[1:]


def test_a_decoder_that_two_threads_push_to_loses_nothing():
    tok = omnitok.from_pretrained("gpt-4o")
    decoder, ids = tok.stream_decoder(), tok.encode("x y").tokens
    parts = together(2, lambda index: "".join(decoder.push(ids[index]) for _ in range(50_000)))
    assert (parts, decoder.finish()) == (["x" * 50_000, " y" * 50_000], "")
