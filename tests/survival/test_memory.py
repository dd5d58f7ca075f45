"""Memory stays flat, however long a process lives."""

import pytest

from devkit import models
from tests.survival.engines import ENGINES, run_script

#: `growth(step, warm_up, count)` prints the kB by which `count` steps grow a warm process.
MEASURING = """
import os, sys, omnitok

def resident_kb():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1000

def growth(step, warm_up, count):
    for index in range(warm_up):
        step(index)
    before = resident_kb()
    for index in range(warm_up, warm_up + count):
        step(index)
    print(resident_kb() - before)
"""


@pytest.fixture(autouse=True)
def without_fast_bins(monkeypatch):
    """glibc can hoard megabytes of small freed blocks, which would look like a leak."""
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.mxfast=0")


@pytest.mark.slow
def test_a_million_calls(model):
    script = """
tok = omnitok.from_pretrained(sys.argv[1])
letters = str.maketrans("0123456789", "ghijklmné中")

def five_calls(index):
    word = f"{index % 5000:x}".translate(letters)
    tok.count(word)
    tok.decode(tok.encode(word).tokens)
    try:
        tok.decode([10_000_000 + index])
    except ValueError:
        try:
            tok.count([word])
        except TypeError:
            return
    raise AssertionError

growth(five_calls, 10_000, 200_000)
"""
    # The smallest leak in one of the five calls would be 16 bytes a step, or 3200 kB.
    assert int(run_script(MEASURING + script, model)) < 1500


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["o200k", "bert"])
def test_text_that_never_repeats_fills_the_caches_and_no_more(engine):
    script = """
import random
tok, rng = omnitok.from_pretrained(sys.argv[1]), random.Random(0)
letters = (b"etaoinshrdlucm " * 18)[:256]
growth(lambda _: tok.count(rng.randbytes(100_000).translate(letters)), 60, 100)
"""
    # To remember those 10 MB and their ids would take more than 20.
    assert int(run_script(MEASURING + script, ENGINES[engine]())) < 8000


def test_tokenizers_documents_and_decoders_are_freed():
    script = """
def load_and_use(_):
    tok = omnitok.from_pretrained(sys.argv[1], refresh=True)
    tok.document("some words " * 3000).replace(0, 4, "other")
    tok.stream_decoder(range(5000)).push(100)

growth(load_and_use, 50, 200)
"""
    assert int(run_script(MEASURING + script, models.hub(models.SMOLLM2))) < 2500
