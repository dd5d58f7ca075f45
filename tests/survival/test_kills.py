"""A load that is killed, suspended or interrupted harms no other, and leaves nothing for long."""

import signal
import threading
import time

import pytest

from devkit import models
from tests.sources.loads import ids, leftovers, start_load
from tests.sources.stores import REPO, Answer, expected

#: The kernel kills the process in the very write that takes a file past this size.
KILLED_AT = """
import resource, signal, sys
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))
"""
#: A job in the background may have been started with Ctrl-C ignored.
HEEDS_CONTROL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"


def kill_in_write(name, byte_count):
    with start_load(name, KILLED_AT.format(byte_count)) as process:
        assert process.wait() == -signal.SIGXFSZ


def test_a_killed_download_is_cleared_up(server, cache):
    for byte_count in (0, 1_000_000):
        kill_in_write(REPO, byte_count)
        assert [path.stat().st_size for path in leftovers(cache)] == [byte_count]
    assert ids(REPO) == expected()
    assert [path.name for path in leftovers(cache)] == ["tokenizer.json"]


def test_a_kill_while_the_listing_is_written(server, cache):
    ids(REPO)
    (cache / "refs/main").unlink()
    kill_in_write(REPO, 10)
    assert len(leftovers(cache)) == 2
    assert ids(REPO) == expected()
    assert len(leftovers(cache)) == len(server.asked_for("tokenizer.json")) == 1


def test_a_killed_write_of_the_compiled_cache_is_cleared_up(compiled):
    model = models.hub(models.SMOLLM2)
    for byte_count in (4, 1_000_000):
        kill_in_write(model, byte_count)
        assert [path.stat().st_size for path in compiled.iterdir()] == [byte_count]
    assert ids(model) == expected()
    assert [path.suffix for path in compiled.iterdir()] == [".omnitok"]


@pytest.mark.slow
def test_a_suspended_download_is_not_waited_for_and_can_go_on(server, cache, monkeypatch):
    has_stopped = threading.Event()

    def send(out, body):
        out.write(body[:1000])
        has_stopped.wait()
        out.write(body[1000:])

    server.on("tokenizer.json", lambda answer: setattr(answer, "send", send))
    process = start_load(REPO)
    while not leftovers(cache):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGSTOP)
    has_stopped.set()
    try:
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "2")
        assert ids(REPO) == expected()
    finally:
        process.send_signal(signal.SIGCONT)
    assert process.communicate() == (f"{expected()}\n", "")


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=25)[1].endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize("server_state", ["sending", "stalled", "silent", "busy"])
def test_control_c_ends_a_download(server, cache, server_state, monkeypatch):
    for variable in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setenv(variable, "60")
    begun = server.trickle(60)

    def stall(*_):
        begun.set()
        server.closing.wait()

    faults = {
        "sending": lambda _: None,
        "stalled": lambda answer: setattr(answer, "send", stall),
        "silent": stall,
        "busy": lambda _: begun.set() or Answer(503, headers={"Retry-After": 60}),
    }
    server.on("tokenizer.json", faults[server_state])
    process = start_load(REPO, HEEDS_CONTROL_C)
    assert begun.wait(60)
    interrupt(process)
    assert len(server.asked_for("tokenizer.json")) == 1
    assert leftovers(cache) == []


def test_control_c_ends_the_wait_for_another_download(server):
    begun = server.trickle(60)
    with start_load(REPO) as first:
        assert begun.wait(60)
        second = start_load(REPO, HEEDS_CONTROL_C)
        while len(server.asked_for("/revision/main")) < 2:
            assert second.poll() is None
            time.sleep(0.01)
        time.sleep(0.2)
        interrupt(second)
        first.kill()
