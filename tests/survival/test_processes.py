"""Processes that load together, and children that start at any moment."""

import multiprocessing

import pytest

import omnitok
from devkit import models
from tests.sources.loads import start_load
from tests.sources.stores import PROBE, REPO, expected
from tests.survival.engines import run_script

#: `fork_during(work)` runs it in a thread, and in children that are forked meanwhile.
FORKING = """
import os, signal, sys, threading, time, omnitok

def fork_during(work, pauses=(0, 0.001, 0.01)):
    results, children = [], []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    for pause in pauses:
        time.sleep(pause)
        answer, out = os.pipe()
        if not (child := os.fork()):
            signal.alarm(40)
            os.write(out, b"%d" % hash(work()))
            os._exit(0)
        os.close(out)
        children.append((child, answer))
    thread.join()
    for child, answer in children:
        assert os.waitpid(child, 0)[1] == 0, "a child hung or failed"
        assert int(os.read(answer, 99)) == hash(results[0])
    print(list(results[0]))
"""


def eight_load(name):
    processes = [start_load(name) for _ in range(8)]
    return {process.communicate() for process in processes}


@pytest.mark.slow
def test_eight_processes_download_a_new_model_once_and_mend_it_once(server, cache):
    server.trickle(0.5)
    assert eight_load(REPO) == {(f"{expected()}\n", "")}
    assert len(server.asked_for("tokenizer.json")) == 1
    next(cache.glob("snapshots/*/tokenizer.json")).write_text("{}")
    assert eight_load(REPO) == {(f"{expected()}\n", "")}
    assert len(server.asked_for("tokenizer.json")) == 2


@pytest.mark.slow
def test_eight_processes_compile_a_new_model_at_once(compiled):
    assert eight_load(models.hub(models.SMOLLM2)) == {(f"{expected()}\n", "")}
    assert [path.suffix for path in compiled.iterdir()] == [".omnitok"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_start_after_a_batch(model, method):
    tok, samples = omnitok.from_pretrained(model), ["some words " * 7000] * 2
    counts = tok.count_batch(samples)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(tok.count_batch, [samples]).get(timeout=120) == counts


@pytest.mark.slow
def test_a_fork_while_a_thread_meets_new_characters(model):
    script = """
tok, text = omnitok.from_pretrained(sys.argv[1]), " ".join(map(chr, range(0x2000, 0x8000)))
fork_during(lambda: (tok.count(text),))
"""
    text = " ".join(map(chr, range(0x2000, 0x8000)))
    assert (
        run_script(FORKING + script, model) == f"[{omnitok.from_pretrained(model).count(text)}]\n"
    )


def test_a_fork_while_a_thread_first_asks_for_offsets():
    script = """
tok = omnitok.from_pretrained(sys.argv[1])
fork_during(lambda: tok.offsets("word " * 2000)[-1])
"""
    assert run_script(FORKING + script, models.hub(models.BERT)) == "[9995, 9999]\n"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["built in", "compiled", "downloaded"])
def test_a_fork_while_a_thread_loads(server, source):
    # Python's own locks hang a child that is forked in the middle of an import.
    script = """
import omnitok._native, omnitok.errors
fork_during(lambda: tuple(omnitok.from_pretrained(sys.argv[1]).encode(sys.argv[2]).tokens))
"""
    name, right_ids = {
        "built in": ("gpt2", models.GPT2),
        "compiled": (models.hub(models.SMOLLM2), models.SMOLLM2),
        "downloaded": (REPO, models.SMOLLM2),
    }[source]
    server.trickle(0.3)
    assert run_script(FORKING + script, name, PROBE) == f"{expected(right_ids)}\n"
