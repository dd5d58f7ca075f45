"""Shards are never lost: their names, what a second run skips, and writers that are disrupted."""

import contextlib
import itertools
import json
import multiprocessing.forkserver
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from devkit.fixtures import ROOT
from devkit.texts import random_texts
from omnitok import dataset
from tests.columns import disruptions
from tests.columns.data_files import contents, expected_rows, read_shard, write

TEXTS = ["Hello, world!", None, "", *random_texts(60), None]
GPT2 = {"field": "text", "model": "gpt2"}
R50K_BASE = "r50k_base:306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_inputs_with_one_name_do_not_collide_in_one_run_or_across_runs():
    names = ["x/a.jsonl", "y/a.jsonl", "y/a.parquet", "y/A.jsonl.gz", "y/b.jsonl"]
    for name in names:
        write(name, [name])
    [first] = dataset.encode(names[0], "out", **GPT2).shards
    dataset.encode(names[1], "out", **GPT2)
    summary = dataset.encode([*names, "./x/a.jsonl"], "out", **GPT2)
    assert [read_shard(shard) for shard in summary.shards] == [expected_rows([n]) for n in names]
    assert (summary.shards[0], summary.skipped, len(os.listdir("out"))) == (first, 2, 15)
    assert len({shard.lower() for shard in summary.shards}) == 5
    assert summary.shards[-1].endswith("/b.bin")


def test_a_second_run_leaves_finished_shards_alone():
    paths = [write("a.jsonl", TEXTS), write("b.parquet", TEXTS)]
    first = dataset.encode(paths, "out", **GPT2)
    stamps = {path: path.stat().st_ino for path in Path("out").iterdir()}
    Path("out/.a.0123456789abcdef.tmp").write_text("left by a process that was killed")
    second = dataset.encode(paths, "out", **GPT2)
    assert vars(second) == vars(first) | {"skipped": 2}
    assert {path: path.stat().st_ino for path in Path("out").iterdir()} == stamps


def replace_keeping_size_and_time():
    before = os.stat("a.jsonl")
    while os.stat("a.jsonl").st_ctime_ns == before.st_ctime_ns:
        Path("a.jsonl").write_text(Path("a.jsonl").read_text().replace("one", "two"))
        os.utime("a.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"model": "p50k_base"},
        lambda: {"field": "title"},
        lambda: {"dtype": "uint32"},
        lambda: {"eos": False},
        lambda: {"parse_special": True},
        replace_keeping_size_and_time,
        lambda: os.remove("out/a.offsets.npy"),
        lambda: os.truncate("out/a.bin", 2),
        lambda: os.truncate("out/a.shard.json", 20),
    ],
)
def test_a_shard_is_made_again_after_any_change(change):
    Path("a.jsonl").write_text('{"text": "one     <|endoftext|>", "title": "a title"}')
    dataset.encode("a.jsonl", "out", **GPT2)
    options = GPT2 | (change() or {})
    assert dataset.encode("a.jsonl", "out", **options).skipped == 0
    dataset.encode("a.jsonl", "fresh", **options)
    assert contents("out") == contents("fresh")


def test_a_name_outlives_its_input():
    """The two inputs differ in nothing but their text and their folder."""
    first, second = write("2023/train.jsonl", ["one"]), write("2024/train.jsonl", ["two"])
    shutil.copystat(first, second)
    [kept] = dataset.encode(first, "out", **GPT2).shards
    os.remove(first)
    [added] = dataset.encode(second, "out", **GPT2).shards
    assert read_shard(kept) + read_shard(added) == expected_rows(["one", "two"])


@pytest.mark.parametrize("name", ["a.bin", "a.offsets.npy", "a.shard.json"])
@pytest.mark.parametrize("data", [b"", b'{"of": "another program"}'])
def test_another_programs_file_is_left_alone(name, data):
    os.mkdir("out")
    Path("out", name).write_bytes(data)
    [shard] = dataset.encode(write("a.jsonl", TEXTS), "out", **GPT2).shards
    assert (read_shard(shard), Path("out", name).read_bytes()) == (expected_rows(TEXTS), data)
    assert dataset.encode("a.jsonl", "out", **GPT2).skipped == 1


def test_a_file_that_was_written_over_a_shard_is_left_alone():
    dataset.encode(write("a.jsonl", TEXTS), "out", **GPT2)
    Path("out/a.bin").write_text("not ours")
    with pytest.raises(FileExistsError, match=r"a\.bin is not as omnitok wrote it"):
        dataset.encode("a.jsonl", "out", **GPT2)
    assert Path("out/a.bin").read_text() == "not ours"


def test_inputs_that_have_moved_keep_their_shards():
    write("data/x/a.jsonl", ["one"]), write("data/y/a.jsonl", ["two"]), write("data/b.jsonl", ["b"])
    first = dataset.encode("data", "out", **GPT2)
    os.rename("data", "renamed")
    with pytest.warns(UserWarning, match=r"have moved.*renamed/b\.jsonl"):
        assert dataset.encode("renamed", "out", **GPT2).shards == first.shards
    assert (dataset.encode("renamed", "out", **GPT2).skipped, len(os.listdir("out"))) == (3, 9)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"model": "p50k_base"}, "another model"),
        ({"dtype": "int32"}, "the dtype uint16, not int32"),
    ],
)
def test_a_folder_holds_one_model_and_one_dtype(other, message):
    dataset.encode(write("a.jsonl", ["a"]), "out", **GPT2)
    before = contents("out")
    with pytest.raises(FileExistsError, match=rf"a\.bin was made with {message}"):
        dataset.encode(write("b.jsonl", ["b"]), "out", **GPT2 | other)
    assert contents("out") == before


@pytest.mark.parametrize("stem", ["a" * 240, "a" * 249, "é" * 124])
def test_the_longest_names(stem):
    [shard] = dataset.encode(write(f"{stem}.jsonl", ["a"]), "out", **GPT2).shards
    assert read_shard(shard) == expected_rows(["a"])
    assert dataset.encode(f"{stem}.jsonl", "out", **GPT2).skipped == 1


def test_a_disk_that_takes_no_more_names_the_shard_and_keeps_the_old_one():
    dataset.encode(write("a.jsonl", TEXTS), "out", **GPT2)
    before, limits = contents("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    write("a.jsonl", ["word " * 2_000_000])
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"^\S+/out/a\.bin cannot be written: File too large"):
            dataset.encode("a.jsonl", "out", **GPT2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents("out") == before


def plant_as_version_0_2(name, texts, ids, offsets, lengths):
    """Write an input, and its shard as version 0.2 wrote it, which parsed special tokens."""
    path = os.path.realpath(write(f"{name}.jsonl", texts))
    status = os.stat(path)
    header = f"{{'descr': '<i8', 'fortran_order': False, 'shape': ({len(offsets)},), }}"
    offsets = b"".join(offset.to_bytes(8, "little") for offset in offsets)
    files = {
        "bin": bytes.fromhex(ids),
        "offsets.npy": b"\x93NUMPY\x01\x00v\x00" + f"{header:117}\n".encode() + offsets,
    }
    record = {
        **{"format": 1, "dtype": "uint16", "eos_id": 50256, "field": "text", "parse_special": True},
        **{"add_special_tokens": False, "tokenizer": R50K_BASE},
        "input": {
            **{"path": path, "size": status.st_size},
            **{"mtime_ns": status.st_mtime_ns, "ctime_ns": status.st_ctime_ns},
        },
        "sizes": [len(data) for data in files.values()],
        **{"rows": len(texts), "null_rows": texts.count(None)},
        **{"num_tokens": len(files["bin"]) // 2, "lengths": lengths},
    }
    os.makedirs("out", exist_ok=True)
    for ending, data in (files | {"shard.json": json.dumps(record).encode() + b"\n"}).items():
        Path(f"out/{name}.{ending}").write_bytes(data)


def test_a_folder_of_version_0_2_is_resumed_and_a_forged_token_is_corrected():
    plant_as_version_0_2("plain", ["Hello, world", None], "883c0b00e30350c4", [0, 4, 4], {"4": 1})
    plant_as_version_0_2("forged", ["a<|endoftext|>"], "400050c450c4", [0, 3], {"3": 1})
    paths = ["plain.jsonl", "forged.jsonl"]
    assert dataset.encode(paths, "out", **GPT2, parse_special=True).skipped == 2
    plain = {name: data for name, data in contents("out").items() if name.startswith("plain")}
    Path("out/.new.0123456789abcdef.tmp").write_text("left by a process that was killed")
    summary = dataset.encode([*paths, write("new.jsonl", ["b"])], "out", **GPT2)
    assert (summary.skipped, summary.rows, len(os.listdir("out"))) == (1, 4, 9)
    assert contents("out").items() >= plain.items()
    assert read_shard("out/forged.bin") == expected_rows(["a<|endoftext|>"])


@pytest.fixture(scope="module")
def start():
    """Starts a writer, and returns when it has ended or has reached the step that disrupts it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([disruptions.__name__, "omnitok.dataset.running", "pytest"])
    with contextlib.chdir(ROOT):
        multiprocessing.forkserver.ensure_running()
    processes = []

    def start(step, number, paths, out="out", **options):
        note = os.path.abspath(f"note {len(processes)}")
        arguments = step, number, note, paths, out, options
        process = context.Process(target=disruptions.encode_until, args=arguments)
        process.start()
        processes.append(process)
        while process.is_alive() and not (number == signal.SIGSTOP and os.path.islink(note)):
            time.sleep(0.001)
        assert process.exitcode in (None, 0, -signal.SIGKILL)
        return process

    yield start
    for process in processes:
        process.kill()
        process.join()


def let_finish(process):
    disruptions.wake(process.pid)
    process.join()
    assert process.exitcode == 0


@pytest.mark.slow
@pytest.mark.parametrize("is_remade", [False, True])
def test_a_writer_that_is_killed_at_any_step_leaves_its_name_to_its_input(start, is_remade):
    dataset.encode(write("a.jsonl", ["one"]), "fresh", **GPT2, eos=False)
    for step in itertools.count(1):
        if is_remade:
            dataset.encode("a.jsonl", f"{step}", **GPT2, add_special_tokens=True, eos=False)
        if start(step, signal.SIGKILL, "a.jsonl", f"{step}").exitcode == 0:
            break
        if os.path.exists(f"{step}/a.shard.json"):
            assert read_shard(f"{step}/a.bin")[0] in ([505], [505, 50256])
        dataset.encode("a.jsonl", f"{step}", **GPT2, eos=False)
        assert contents(f"{step}") == contents("fresh")
    assert step > 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "options"), [("a.jsonl", {"eos": False}), ("b.jsonl", {"dtype": "int32"})]
)
def test_a_late_writer_with_other_options_changes_nothing(start, path, options):
    write("a.jsonl", ["one"]), write("b.jsonl", ["two"])
    # The first step makes the folder. A writer that stops there has not begun.
    for step in itertools.count(2):
        late = start(step, signal.SIGSTOP, path, f"{step}", **options)
        # From here on, a writer of another input has passed its last look at the folder.
        if not late.is_alive() or (path == "b.jsonl" and step > 4):
            break
        dataset.encode("a.jsonl", f"{step}", **GPT2)
        finished = {name: data for name, data in contents(f"{step}").items() if name[0] != "."}
        let_finish(late)
        assert contents(f"{step}") == finished
    assert step > 4


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("OMNITOK_TEST_SEEDS", 6))))
def test_kills_suspensions_second_writers_and_deleted_inputs(start, tmp_path, seed):
    rng = random.Random(seed)
    folder, suspended = disruptions.Folder(tmp_path, rng), []
    for _ in range(14):
        event = rng.choice(["kill", "kill", "suspend", "suspend", "wake", "add", "delete"])
        if event in ("kill", "suspend"):
            number = signal.SIGKILL if event == "kill" else signal.SIGSTOP
            process = start(rng.randint(1, 26), number, folder.some_paths())
            suspended += [process] * process.is_alive()
        elif event == "wake" and suspended:
            let_finish(suspended.pop(rng.randrange(len(suspended))))
        elif event == "add":
            folder.add_input()
        elif event == "delete":
            folder.delete_an_input()
        folder.check()
    for process in suspended:
        let_finish(process)
        folder.check()
    folder.finish()
