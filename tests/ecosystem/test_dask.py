"""A data set's job on a real Dask cluster: two worker processes on loopback."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

import omnitok
from devkit.texts import random_texts
from omnitok import dataset
from tests.cli.shell import run
from tests.columns import disruptions
from tests.columns.data_files import chat_model, chat_rows, contents, read_chats, write, write_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ResourceWarning")]

GPT2 = {"field": "text", "model": "gpt2"}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:  # noqa: SIM117
        with Client(cluster) as client:
            yield client


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    endings = ["parquet", "jsonl", "jsonl.gz", "jsonl.zst"]
    return [
        write(f"{seed}/part.{ending}", [*random_texts(500, seed=seed), None])
        for seed, ending in enumerate(endings)
    ]


def stall_in_the_next_shard(signal_file):
    """Runs on a worker, which will then stop with half a shard written and say who it is."""
    from omnitok.dataset.shards import Writer

    append = Writer.append

    def append_and_stall(*arguments):
        append(*arguments)
        os.symlink(str(os.getpid()), signal_file)
        time.sleep(600)

    Writer.append = append_and_stall


def test_a_worker_that_is_killed_changes_nothing(client, paths, tmp_path):
    expected = dataset.encode(paths, "here", **GPT2)
    pids = client.run(os.getpid)
    victim, stalled = min(pids), tmp_path / "stalled"
    client.run(stall_in_the_next_shard, str(stalled), workers=[victim])
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(dataset.encode, paths, "there", **GPT2, client=client)
        deadline = time.monotonic() + 90
        while not (stalled.is_symlink() or job.done() or time.monotonic() > deadline):
            time.sleep(0.02)
        was_writing = any(name.endswith(".tmp") for name in os.listdir("there"))
        os.kill(pids[victim], signal.SIGKILL)
        summary = job.result()
    assert was_writing and os.readlink(stalled) == str(pids[victim])
    assert contents("there") == contents("here")
    assert vars(summary) | {"shards": ()} == vars(expected) | {"shards": ()}


def test_count_and_the_command(client, paths):
    assert dataset.count(paths, **GPT2, client=client) == dataset.count(paths, **GPT2)
    dataset.encode(paths, "here", **GPT2)
    options = ["--field", "text", "-m", "gpt2", "--scheduler", client.scheduler.address]
    status, _, error = run("encode", *options, "-o", "there", *paths)
    assert status == 0, error
    assert contents("there") == contents("here")
    assert dataset.encode(paths, "there", **GPT2, client=client).skipped == len(paths)


def test_shards_of_chats_equal_encode_chat(client, tmp_path):
    tok, rows = chat_model(tmp_path / "model"), chat_rows(90)
    paths = [write_rows(tmp_path / name, rows) for name in ("a.jsonl", "b.parquet", "c.arrow")]
    options = {"field": "messages", "model": tok}
    summary = dataset.encode(paths, tmp_path / "out", **options, client=client)
    expected = [
        tuple(tok.encode_chat(it["messages"], tools=it.get("tools")))
        if it["messages"]
        else ([], [])
        for it in rows
    ]
    assert list(map(read_chats, summary.shards)) == [expected] * 3
    assert dataset.encode(paths, tmp_path / "out", **options, client=client).skipped == 3
    assert dataset.count(paths, **options, client=client) == dataset.count(paths, **options)


def test_a_workers_error_is_the_jobs(client, paths):
    with pytest.raises(omnitok.FormatError, match="row 1: there is no field 'body'"):
        dataset.count(paths, field="body", model="gpt2", client=client)


@pytest.mark.parametrize("seed", range(int(os.environ.get("OMNITOK_TEST_SEEDS", 2))))
def test_kills_suspensions_second_writers_and_deleted_inputs(client, tmp_path, seed):
    rng = random.Random(seed)
    folder = disruptions.Folder(tmp_path, rng)
    for round, number in enumerate(rng.sample([signal.SIGKILL, *[signal.SIGSTOP] * 3], 4)):
        folder.add_input()
        folder.add_input()
        client.wait_for_workers(2)
        victim, note = min(client.run(os.getpid)), tmp_path / f"note {round}"
        client.run(disruptions.disrupt, rng.randint(1, 12), number, note, workers=[victim])
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(dataset.encode, [*folder.paths], folder.out, **GPT2, client=client)
            while not (note.is_symlink() or job.done()):
                time.sleep(0.01)
            assert note.is_symlink()
            folder.check()
            dataset.encode(folder.paths, folder.out, **GPT2)
            folder.delete_an_input()
            folder.check()
            if number == signal.SIGSTOP:
                disruptions.wake(int(os.readlink(note)))
            job.result()
        folder.check()
    folder.finish(client=client)
