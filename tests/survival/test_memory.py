"""Memory stays flat, however long a process lives."""

from tests import models
from tests.survival.engines import run_script

#: `growth(step, count)` prints the kB by which so many steps grow a process that is warmed up.
MEASURING = """
import os, sys, omnitok

def resident_kb():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1000

def growth(step, count):
    for index in range(count // 2):
        step(index)
    before = resident_kb()
    for index in range(count, 2 * count):
        step(index)
    print(resident_kb() - before)
"""


def test_a_million_calls_on_text_that_never_repeats(model):
    script = """
tok = omnitok.from_pretrained(sys.argv[1])
letters = str.maketrans("0123456789", "ghijklmné中")
for id in range(len(tok.vocab)):
    tok.vocab.token(id)

def five_calls(index):
    word = f"{index:x}".translate(letters)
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

growth(five_calls, 200_000)
"""
    # The smallest leak in one of the five calls would be 16 bytes a step, or 3200 kB.
    assert int(run_script(MEASURING + script, model)) < 2500


def test_tokenizers_documents_and_decoders_are_freed():
    script = """
def load_and_use(_):
    tok = omnitok.from_pretrained(sys.argv[1], refresh=True)
    tok.document("some words " * 3000).replace(0, 4, "other")
    tok.stream_decoder(range(5000)).push(100)

growth(load_and_use, 200)
"""
    assert int(run_script(MEASURING + script, models.hub(models.SMOLLM2))) < 2500
