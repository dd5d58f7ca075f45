"""`count --diff`, against the counts of whole trees."""

import os
import random
import shutil
from pathlib import Path

import pytest

from tests.cli.shell import git, plant, records, run, run_without

LONG = "".join(f"line {number}\n" for number in range(20))


def commit():
    git("add", "--all")
    git("commit", "--allow-empty", "-m", "change")


def total(*options):
    return records("count", "--json", *options)[0]["num_tokens"]


@pytest.fixture
def changed():
    git("init")
    plant({"src/edited": "a", "src/deleted": "a b c", "src/old": LONG, "x.png": b"\0\0\0"})
    plant({".gitignore": "*.log"})
    commit()
    git("mv", "src/old", "new")
    Path("src/deleted").unlink()
    plant({"src/edited": "a b c", "src/added": " a" * 120, "new": LONG + "a", "a.log": "a"})
    plant({"x.png": b"\0\0\0\1"})


def test_added_deleted_edited_and_renamed_files(changed):
    assert run("count", "--diff", "HEAD") == (
        0,
        "  +1 src/old => new\n+120 src/added\n  -3 src/deleted\n  +2 src/edited\n+120 total\n",
        "omnitok: skipped 1 binary file\n",
    )
    assert records("count", "--diff", "HEAD", "--json")[0]["files"][0] == {
        "path": "new",
        "old_path": "src/old",
        "num_tokens": 1,
        "num_chars": 1,
        "exact": True,
    }


def test_paths_and_patterns_choose_on_both_sides(changed, monkeypatch):
    assert run("count", "--diff=HEAD", "src/deleted")[1] == "-3 src/deleted\n-3 total\n"
    assert run("count", "--diff=HEAD", "hello.txt")[1] == "0 total\n"
    assert run("count", "--diff=HEAD", "--include=*ed", "--exclude=a*", "--top=1")[1] == (
        "-3 src/deleted\n-1 total\n"
    )
    monkeypatch.chdir("src")
    assert run("count", "--diff=HEAD", "--include=old")[1] == "-80 old\n-80 total\n"


def test_a_budget_is_for_the_change(changed):
    assert run("count", "--diff=HEAD", "--budget=120")[0] == 0
    status, _, error = run("count", "--diff=HEAD", "--budget=119")
    assert status == 1 and "120 more tokens for gpt-4o: 1 over the budget of 119" in error


@pytest.mark.slow
def test_the_change_is_the_difference_of_the_totals():
    git("init")
    rng = random.Random(1)
    names = ["a", "b c", "d/é", "d/e\nf", "d/g/h", "-i"]
    contents = [LONG, LONG + "more", "short\r\n", LONG.encode("utf-16"), b"\0\0\0", ""]
    for _ in range(12):
        commit()
        before = total(".")
        for name in rng.sample(names, 4):
            Path(name).unlink(missing_ok=True)
            if rng.random() < 0.7:
                plant({name: rng.choice(contents)})
            elif "/" not in name:
                os.symlink("hello.txt", name)
        git(*rng.choice([["add", "."], ["status"], ["rm", "-rf", "--cached", "."]]))
        assert total("--diff=HEAD") == total(".") - before


def use_filter(clean, smudge):
    git("init")
    git("config", "filter.mine.clean", clean)
    git("config", "filter.mine.smudge", smudge)
    plant({".gitattributes": "*.dat filter=mine", "a.dat": " word" * 1000})
    commit()
    plant({"a.dat": " word" * 1001})


def test_the_old_text_comes_through_the_filter_that_stored_it():
    use_filter("gzip -n", "gunzip")
    assert total("--diff=HEAD") == 1


def test_a_filter_that_does_not_give_the_text_back_is_refused():
    use_filter("cksum", "cat")
    status, output, error = run("count", "--diff=HEAD")
    assert (status, output) == (2, "0 total\n") and "a.dat: git's filter 'mine'" in error


def test_nested_repositories_and_submodules_change_as_the_count_does():
    git("init")
    git("init", "module")
    plant({"module/a": "a"})
    git("-C", "module", "add", "a")
    git("-C", "module", "commit", "-m", "start")
    commit()
    git("init", "vendor")
    plant({"module/a": "a b c", "vendor/b": " b" * 200})
    assert run("count", "--diff=HEAD") == (0, "  +2 module/a\n+200 vendor/b\n+202 total\n", "")
    shutil.rmtree("module")
    assert run("count", "--diff=HEAD")[0] == 2
    assert total("--diff=HEAD", "--exclude=module") == 200


def test_files_that_git_does_not_look_at():
    git("init")
    plant({"assumed": "a", "sparse": "a", "same": "a"})
    commit()
    git("update-index", "--assume-unchanged", "assumed", "same")
    git("update-index", "--skip-worktree", "sparse")
    plant({"assumed": "a b c d e"})
    Path("sparse").unlink()
    assert run("count", "--diff=HEAD") == (0, "+4 assumed\n+4 total\n", "")


def test_many_named_files_and_no_extension(changed):
    names = [f"d{number}/f" for number in range(300)]
    plant(dict.fromkeys(names, "a"))
    commit()
    plant(dict.fromkeys(names, "a b"))
    assert total("--diff=HEAD", *names) == 300
    assert run_without("omnitok._native", "count", "--diff=HEAD")[1].endswith("+300 total\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--diff=absent"], "git knows no commit 'absent' here; give --diff a branch"),
        (["--diff=--output=x"], "git knows no commit '--output=x'"),
        (["--diff=HEAD", "-"], "standard input has no history"),
        (["--diff=HEAD", ".", ".."], "is outside the repository"),
        (["--diff=HEAD", "absent"], "absent: it is in neither the commit nor the work tree"),
        (["--diff=HEAD", "loop"], "loop: Too many levels of symbolic links"),
        (["--diff=HEAD", "x.png"], "x.png: it is binary"),
    ],
)
def test_what_cannot_be_compared(changed, arguments, message):
    os.symlink("loop", "loop")
    status, _, error = run("count", *arguments)
    assert status == 2 and message in error


def test_outside_git_and_without_git(tmp_path):
    status, _, error = run("count", "--diff=HEAD", GIT_CEILING_DIRECTORIES=str(tmp_path.parent))
    assert status == 2 and "run --diff inside one" in error
    status, _, error = run("count", "--diff=HEAD", PATH="")
    assert status == 2 and "--diff needs git" in error
