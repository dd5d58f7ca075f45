"""Kills and suspends the writers of shards at chosen steps, and checks that nothing is lost."""

import contextlib
import itertools
import os
import shutil
import signal
from pathlib import Path

import omnitok
from omnitok import dataset
from tests.columns.data_files import contents, expected_rows, read_shard, write

GPT2 = {"field": "text", "model": omnitok.from_pretrained("gpt2")}
STEPS = ["mkdir", "rename", "replace", "fsync", "remove", "rmdir"]
_CALLS = {name: getattr(os, name) for name in STEPS}


def disrupt(step, number, note):
    """Send this process a signal before its `step`th change to the disk, and leave a note first."""
    steps = itertools.count(1)

    def counted(call):
        def call_unless_stopped(*arguments, **options):
            if next(steps) == step:
                os.symlink(str(os.getpid()), note)
                os.kill(os.getpid(), number)
            return call(*arguments, **options)

        return call_unless_stopped

    for name, call in _CALLS.items():
        setattr(os, name, counted(call))


def encode_until(step, number, note, paths, out, options):
    """A process's target. A writer may fail if it is late, or if its input has been deleted."""
    disrupt(step, number, note)
    with contextlib.suppress(FileExistsError, FileNotFoundError):
        dataset.encode(paths, out, **GPT2 | options)


def wake(pid):
    """Let a process go on, once the signal that it has announced has stopped it."""
    while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "T":
        os.sched_yield()
    os.kill(pid, signal.SIGCONT)


class Folder:
    """Inputs that all have one name, and their shards' folder, which may hold a foreign file."""

    def __init__(self, root, rng):
        self.root, self.out, self.rng = root, root / "out", rng
        self.texts, self.paths, self._kept = {}, [], {}
        self.out.mkdir(parents=True)
        self._foreign = {"train.bin": b"not ours"} if rng.random() < 0.3 else {}
        for name, data in self._foreign.items():
            (self.out / name).write_bytes(data)
        self.add_input()

    def add_input(self):
        texts = [f"year {len(self.texts)}", None, "word " * self.rng.randrange(50)]
        path = write(self.root / str(len(self.texts)) / "train.jsonl", texts)
        self.texts[path] = texts
        self.paths.append(path)

    def delete_an_input(self):
        """Do what a user does to free the disk: finish an input's shard, and delete the input."""
        path = self.paths.pop(self.rng.randrange(len(self.paths)))
        dataset.encode(path, self.out, **GPT2)
        shutil.rmtree(Path(path).parent)
        self.add_input()

    def some_paths(self):
        return self.rng.sample(self.paths, self.rng.randint(1, len(self.paths)))

    def check(self):
        """Each shard with a record is right, and what was finished before has not changed."""
        files = {path.name: path.read_bytes() for path in self.out.glob("[!.]*")}
        assert files.items() >= (self._kept | self._foreign).items()
        right = [expected_rows(texts) for texts in self.texts.values()]
        for record in self.out.glob("*.shard.json"):
            name = record.name.removesuffix(".shard.json")
            assert read_shard(self.out / f"{name}.bin") in right
            self._kept |= {
                file: data for file, data in files.items() if file.startswith(f"{name}.")
            }

    def finish(self, **options):
        """One more run leaves exactly one shard for each input that there ever was."""
        dataset.encode(self.paths, self.out, **GPT2, **options)
        self.check()
        shards = [path for path in self.out.glob("*.bin") if path.name not in self._foreign]
        assert sorted(map(read_shard, shards)) == sorted(map(expected_rows, self.texts.values()))
        assert contents(self.out).keys() == self._kept.keys() | self._foreign.keys()
