"""Counting folders. Git is the judge of what its ignore rules leave out."""

import gzip
import os
import random
import subprocess
from itertools import product
from pathlib import Path

import pytest

import omnitok
from omnitok import _native
from omnitok._fallback import input as fallback
from tests.cli.shell import COMMAND, git, plant, records, run, run_without

NAMES = ["a", "b", "ab", "a.log", "1 x"]
SEGMENTS = [*NAMES, "*", "**", "*.log", "a*", "?", "a?", "[ab]", "a[!x]", "[[:digit:]]*", "[z-a]"]
SEGMENTS += ["*a*", "*?*b", "*[!a]*o*", "{a,b}", "*.{log,x}", "{{x}}", "B", "A.LOG", "é", "??"]


def kept_by_git(folder="."):
    paths = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", folder)
    return sorted(p for p in paths.split("\0") if os.path.isfile(p) and not os.path.islink(p))


def walked(folder=".", core=_native, *, has_git=True):
    with pytest.MonkeyPatch.context() as patch:
        if not has_git:
            patch.setenv("PATH", "")
        files, *_, problems = core.Files([], [], True, None, False).select([folder], False)
    assert all("git ignores every file" in cause for _, cause in problems)
    return sorted(path for path, _ in files)


def counted(*arguments):
    return [file["path"] for file in records("count", "--json", *arguments)[0]["files"]]


def random_rule(rng):
    glob = "/".join(rng.choices(SEGMENTS, k=rng.choice([1, 1, 1, 2, 2, 3])))
    return rng.choice(["", "", "/", "!", "!", "!/"]) + glob + rng.choice(["", "", "/", " "])


@pytest.mark.slow
def test_random_rules_and_settings_leave_out_what_git_does(tmp_path, monkeypatch):
    git("init", "work")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    monkeypatch.chdir("work")
    folders = [path for depth in range(3) for path in product(["a", "{{x}}"], repeat=depth)]
    names = ["b", "a.log", "1 x", "{a,b}", "é"]
    plant({Path(*path, name): "" for path in folders for name in names})
    ignore_files = [".gitignore", "a/.gitignore", "a/{{x}}/.gitignore", ".git/info/exclude"]
    ignore_files += ["../config/git/ignore", "../mine", "../other one"]
    settings = ["", "[core]\nignorecase", "[Core] ignoreCase = false ; Linux"]
    settings += ["[core]\nexcludesFile = ~/mine", '[core]\n\texcludesfile = "~/other one"']
    comments = [b"", b"", b"# caf\xe9\n", b"#\0\n", b"b\0c\r\n", b"\xef\xbb\xbf"]
    rng = random.Random(1)
    for turn in range(200):
        rules = {
            name: rng.choice(comments)
            + "\n".join(random_rule(rng) for _ in range(rng.randrange(4))).encode()
            for name in ignore_files
        }
        for name in (".git/config", "../config/git/config", "../included"):
            rules[name] = rng.choice(settings)
        rules["../.gitconfig"] = rng.choice([*settings, "[include]\npath = included"])
        plant(rules)
        expected = kept_by_git()
        assert walked() == walked(has_git=False) == expected, rules
        if turn % 10 == 0:
            assert walked(core=fallback) == expected, rules


@pytest.mark.parametrize("has_git", [True, False])
def test_a_secret_that_the_users_own_rules_ignore_is_not_printed(has_git, tmp_path):
    git("init", "work")
    plant({"config/git/ignore": ".env", "work/.env": "KEY=secret", "work/a": "a"})
    _, output, _ = run("chunk", "-n9", "work", **{} if has_git else {"PATH": ""})
    assert "work/a" in output and "secret" not in output


def test_a_tracked_folder_that_became_a_link_is_not_followed():
    git("init", "work")
    plant({"work/a/b": "", "work/c": "", "outside/b": "secret"})
    git("-C", "work", "add", ".")
    os.rename("work/a", "moved")
    os.symlink("../outside", "work/a")
    assert walked("work") == walked("work", fallback) == ["work/c"]


def test_the_output_file_is_not_an_input():
    with open("later.jsonl", "w") as output:
        subprocess.run([*COMMAND, "chunk", "-n9", "."], stdout=output, check=True)
    assert len(Path("later.jsonl").read_text().splitlines()) == 1


@pytest.mark.slow
def test_random_trees_with_tracked_files_yield_what_git_lists(tmp_path, monkeypatch):
    for seed in range(30):
        rng = random.Random(seed)
        git("init", str(tmp_path / str(seed)))
        monkeypatch.chdir(tmp_path / str(seed))
        folders = [Path(*rng.choices(["a", "ab", "é"], k=rng.randrange(4))) for _ in range(6)]
        files = [rng.choice(folders) / rng.choice(["b", "a.log", "1 x", ".b"]) for _ in range(20)]
        plant(dict.fromkeys(files, ""))
        os.symlink("..", files[0].with_name("link"))
        git("add", *rng.sample(files, 4))
        files[1].unlink()
        for folder in rng.sample(folders, 3):
            plant({folder / ".gitignore": "\n".join(random_rule(rng) for _ in range(4))})
        assert walked() == walked(core=fallback) == kept_by_git(), seed


def test_a_linked_work_tree_shares_the_exclude_file(monkeypatch):
    git("init")
    git("commit", "--allow-empty", "-m", "start")
    git("worktree", "add", "linked")
    plant({".git/info/exclude": "*.log", "linked/a.log": "", "linked/b": ""})
    monkeypatch.chdir("linked")
    assert walked() == walked(has_git=False) == kept_by_git() == ["b"]


@pytest.mark.parametrize("rule", ["**/a/" * 12 + "b", "**/a/" * 38 + "b", "*a" * 40 + "*b"])
def test_no_rule_makes_the_walk_backtrack(rule):
    deep = "a/" * 40
    plant({".gitignore": rule, deep + "a" * 99: "", deep + "a" * 99 + "b": "", deep + "b": ""})
    assert len(walked()) == 4


def test_rules_as_people_write_them():
    git("init")
    names = ["#a", "!b", "c ", "c", "d\\", "[e", "é", "f\ng.log", "# note", " h", "first", "-"]
    plant(dict.fromkeys([f"in/{name}" for name in names], ""))
    rules = "\ufefffirst\n# note\n\\#a\n\\!b\nc\\ \nd\\\n[e\né\n*.log\n h\n\n/\n!\n"
    plant({".gitignore": rules.replace("\n", "\r\n")})
    expected = kept_by_git()
    assert "in/c" in expected and "in/first" not in expected
    assert walked() == walked(has_git=False) == expected


def test_the_rules_above_a_folder_apply_inside_a_repository():
    plant({".gitignore": "*.log\n/src/out", "src/a.py": "", "src/a.log": "", "src/out/b": ""})
    assert walked("src") == ["src/a.log", "src/a.py", "src/out/b"]
    git("init")
    assert walked("src") == walked("src", has_git=False) == kept_by_git("src") == ["src/a.py"]
    git("init", "src")
    assert "src/a.log" in walked() == walked(has_git=False) == walked(core=fallback)


def test_what_is_named_is_never_ignored():
    git("init")
    plant({".gitignore": "*.log\nbuild/", "a.log": "", "build/b": ""})
    assert counted(".") == [".gitignore", "hello.txt"]
    assert counted("a.log", "build") == ["a.log", "build/b"]
    plant({"build/c.log": ""})
    assert walked("build") == walked("build", fallback) == ["build/b"]
    Path("build/c.log").unlink()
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


BINARY = {
    "a.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "a.gz": gzip.compress(b"Hello, world!"),
    "a.zst": b"(\xb5/\xfd\x04Xi\x01\x01Hello",
    "a.parquet": b"PAR1\x15\x04\x15\x10\x00PAR1",
    "a.pdf": b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n1 0 obj",
    "a.bin": b"one\0two\0",
}


def test_a_named_binary_file_is_an_error():
    plant(BINARY)
    status, output, error = run("count", "hello.txt", *BINARY)
    assert (status, output) == (2, "4 hello.txt\n4 total\n")
    assert run("count", ".")[:2] == (0, output)
    assert [line.split(": ")[1] for line in error.splitlines()] == list(BINARY)
    assert run("count", "a.gz")[:2] == run("count", stdin=BINARY["a.gz"])[:2] == (2, "")
    assert run("encode", "a.png")[:2] == (2, "")
    count = omnitok.from_pretrained("gpt-4o").count(BINARY["a.png"])
    assert run("count", "--raw", "a.png") == (0, f"{count}\n", "")


def test_a_file_that_is_named_twice_counts_once():
    plant({"src/app.py": "a", "src/b": "b"})
    os.symlink("src", "link")
    os.symlink("src/b", "alias")
    others = ["src/app.py", "./src/../src/b", os.path.abspath("src"), "link/b", "alias"]
    assert counted("src", *others) == ["src/app.py", "src/b"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--exclude *.lock --exclude docs/", "src/a.py src/docs src/test_a.py"),
        ("--include *.py --include !test_*", "docs/conf.py src/a.py"),
        ("--include src/ --exclude *.py", "src/docs"),
        ("--include /docs --include *.lock", "docs/conf.py docs/x.md uv.lock"),
        ("--exclude docs/* --exclude !docs/x.md --exclude src", "docs/x.md uv.lock"),
    ],
)
def test_patterns_choose_alike_among_a_folder_and_named_files(options, expected, monkeypatch):
    files = ["docs/conf.py", "docs/x.md", "src/a.py", "src/docs", "src/test_a.py", "uv.lock"]
    plant({f"p/{name}": "a" for name in files})
    options, expected = options.split(), expected.split()
    assert counted("p", *options) == [f"p/{name}" for name in expected]
    monkeypatch.chdir("p")
    assert counted(*files, *options) == expected


def test_a_pattern_may_start_from_the_working_directory_in_any_command():
    plant({"src/gen/a": "a", "src/b": "b"})
    assert [r["path"] for r in records("chunk", "-n9", "src", "--exclude", "src/gen")] == ["src/b"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("x --top 2", ["3 x/deep/er/c", "2 x/deep/b"]),
        ("x --top 0", []),
        ("x --depth 0", ["7 x/"]),
        ("x --depth 1", ["1 x/a", "1 x/d", "5 x/deep/"]),
        ("x/ --depth 2 --top 2", ["3 x/deep/er/", "2 x/deep/b"]),
        (". --exclude *.txt --depth 1", ["7 x/"]),
        ("x --tree --depth 1", ["7 x/", "5 ├── deep/", "1 ├── a", "1 └── d"]),
        ("x --tree --top 3", ["7 x/", "5 └── deep/", "3     └── er/"]),
    ],
)
def test_a_short_list_has_the_total_of_everything(options, expected):
    plant({"x/a": "a", "x/deep/b": "b b", "x/deep/er/c": "c c c", "x/d": "d"})
    assert run("count", *options.split())[1].splitlines() == [*expected, "7 total"]


def test_odd_names():
    plant({"-": "a", os.fsdecode(b"caf\xe9\n"): "a"})
    assert run("count", ".")[1] == "1 ./-\n1 caf\\udce9\\x0a\n4 hello.txt\n6 total\n"


@pytest.mark.parametrize("is_repository", [False, True])
def test_what_cannot_be_read_is_reported_and_the_rest_are_counted(is_repository):
    if is_repository:
        git("init")
    # No permission stops root, but a path can be too long for anyone.
    here = Path.cwd()
    for _ in range(17):
        os.mkdir("d" * 250)
        os.chdir("d" * 250)
    os.chdir(here)
    status, output, error = run("count", ".")
    assert (status, output) == (2, "4 hello.txt\n4 total\n")
    assert error.endswith(": git cannot open it\n" if is_repository else "d: File name too long\n")


def test_batches_and_long_files_keep_their_order_and_counts():
    texts = {
        f"x/{n:02}": f"line {n}, é\n" * (200_000 if n % 20 == 5 else n * 999) for n in range(50)
    }
    plant(texts)
    tokenizer = omnitok.from_pretrained("gpt-4o")
    assert records("count", "--json", "x")[0]["files"] == [
        {"path": path, "num_tokens": tokenizer.count(text), "num_chars": len(text), "exact": True}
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


@pytest.mark.slow
def test_a_folder_is_counted_without_the_extension():
    git("init")
    rules = "\ufeff*.log\r\n!keep.log\r\n/x/out\r\nbuild/\r\n[z-a]\r\nd\\\r\n"
    names = ["a.log", "keep.log", "out/a", "y/out/a", "y/build/a", "y/secret", "y/own", "y.c"]
    plant({".gitignore": rules, ".git/info/exclude": "secret", "x/y/.gitignore": "/own"})
    plant({f"x/{name}": "a" for name in names})
    os.symlink("..", "x/loop")
    assert walked(core=fallback) == kept_by_git()
    status, output, error = run_without("omnitok._native", "count", "x", "--budget", "1k")
    assert (status, output) == run("count", "x")[:2] and "1 symbolic link" in error
    status, _, error = run_without("omnitok._native", "count", "x", "--exclude", "*.c")
    assert status == 2 and "need omnitok's Rust extension" in error
    status, output, error = run_without("omnitok._native", "count", "x", PATH="")
    assert (status, output) == (2, "") and "needs git" in error
