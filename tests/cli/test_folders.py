"""Counting folders. Git is the judge of what its ignore rules leave out."""

import os
import random
import subprocess
from itertools import product
from pathlib import Path

import pytest

import omnitok
from omnitok.cli.walking import Walk
from tests.cli.shell import plant, records, run

NAMES = ["a", "b", "ab", "a.log", "1 x"]
SEGMENTS = [*NAMES, "*", "**", "*.log", "a*", "?", "a?", "[ab]", "a[!x]", "[[:digit:]]*", "[z-a]"]
SEGMENTS += ["*a*", "*?*b", "*[!a]*o*"]


def git(*arguments):
    command = ["git", "-c", f"core.excludesFile={os.devnull}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def kept_by_git(folder="."):
    return sorted(git("ls-files", "-z", "--others", "--exclude-standard", folder).split("\0")[:-1])


def walked(folder="."):
    return sorted(Walk(use_ignore_files=True, fail=pytest.fail).files(folder))


def counted(*arguments):
    return [file["path"] for file in records("count", "--json", *arguments)[0]["files"]]


def random_rule(rng):
    glob = "/".join(rng.choices(SEGMENTS, k=rng.choice([1, 1, 1, 2, 2, 3])))
    return rng.choice(["", "", "/", "!", "!", "!/"]) + glob + rng.choice(["", "", "/", " "])


def test_random_rules_leave_out_what_git_does():
    git("init")
    folders = [path for depth in range(3) for path in product(["a", "ab"], repeat=depth)]
    plant({Path(*path, name): "" for path in folders for name in ("b", "a.log", "1 x")})
    rng = random.Random(1)
    for _ in range(300):
        rules = {
            name: "\n".join(random_rule(rng) for _ in range(rng.randrange(5)))
            for name in (".gitignore", "a/.gitignore", "a/ab/.gitignore", ".git/info/exclude")
        }
        plant(rules)
        assert walked() == kept_by_git(), rules


def test_rules_as_people_write_them():
    git("init")
    names = ["#a", "!b", "c ", "c", "d\\", "[e", "é", "f\ng.log", "# note", " h", "first", "-"]
    plant(dict.fromkeys([f"in/{name}" for name in names], ""))
    rules = "\ufefffirst\n# note\n\\#a\n\\!b\nc\\ \nd\\\n[e\né\n*.log\n h\n\n/\n!\n"
    plant({".gitignore": rules.replace("\n", "\r\n")})
    expected = kept_by_git()
    assert "in/c" in expected and "in/first" not in expected
    assert walked() == expected
    plant({".gitignore": rules.encode("utf-16-le")})
    assert walked() == expected


def test_the_rules_above_a_folder_apply_inside_a_repository():
    plant({".gitignore": "*.log\n/src/out", "src/a.py": "", "src/a.log": "", "src/out/b": ""})
    assert walked("src") == ["src/a.log", "src/a.py", "src/out/b"]
    git("init")
    assert walked("src") == kept_by_git("src") == ["src/a.py"]
    git("init", "src")
    assert "src/a.log" in walked()


def test_what_is_named_is_never_ignored():
    git("init")
    plant({".gitignore": "*.log\nbuild/", "a.log": "", "build/b": ""})
    assert counted(".") == [".gitignore", "hello.txt"]
    assert counted("a.log", "build") == ["a.log", "build/b"]
    assert counted("--no-ignore", ".") == [".gitignore", "a.log", "build/b", "hello.txt"]


def test_binary_files_and_links_are_skipped_and_said():
    plant({"x/a.png": b"\x89PNG\r\n\x1a\n\0\0\0\r", "x/b.mp3": b"\xff\xfe\0\0\0\0\0\0", "x/c": "c"})
    os.symlink("..", "x/loop")
    os.mkfifo("x/pipe")
    assert run("count", "x") == (
        0,
        "1 x/c\n1 total\n",
        "omnitok: skipped 2 binary files and 1 symbolic link\n",
    )
    assert records("count", "--json", "x")[0]["skipped"] == {"binary": 2, "links": 1}


def test_an_empty_folder_and_odd_names():
    Path("x").mkdir()
    assert run("count", "x") == (0, "0 total\n", "")
    plant({"-": "a", os.fsdecode(b"caf\xe9\n"): "a"})
    assert run("count", ".")[1] == "1 ./-\n1 caf\\udce9\\x0a\n4 hello.txt\n6 total\n"


def test_what_cannot_be_read_is_reported_and_the_rest_are_counted():
    # No permission stops root, but a path can be too long for anyone.
    here = Path.cwd()
    for _ in range(17):
        os.mkdir("d" * 250)
        os.chdir("d" * 250)
    os.chdir(here)
    status, output, error = run("count", ".")
    assert (status, output) == (2, "4 hello.txt\n4 total\n")
    assert error.endswith("d: File name too long\n")


def test_batches_and_long_files_keep_their_order_and_counts():
    texts = {
        f"x/{n:02}": f"line {n}, é\n" * (200_000 if n % 20 == 5 else n * 999) for n in range(50)
    }
    plant(texts)
    tokenizer = omnitok.from_pretrained("gpt-4o")
    assert records("count", "--json", "x")[0]["files"] == [
        {"path": path, "num_tokens": tokenizer.count(text), "num_chars": len(text)}
        for path, text in texts.items()
    ]


def test_a_tree_sums_each_folder_and_puts_the_largest_first():
    plant({"x/a": "a", "x/deep/er/b": "b b", "x/deep/er/c": "c c c", "x/d": "d"})
    assert run("count", "--tree", "hello.txt", "x")[1].splitlines() == [
        " 7 x/",
        " 5 ├── deep/er/",
        " 3 │   ├── c",
        " 2 │   └── b",
        " 1 ├── a",
        " 1 └── d",
        " 4 hello.txt",
        "11 total",
    ]


def test_a_backend_with_no_rust_counts_a_folder_alike():
    plant({"x/a": "naïve\r\n".encode("utf-16"), "x/b": b"\0", "x/c": "Some more words"})
    assert run("count", "--backend", "python", "x") == run("count", "x")
