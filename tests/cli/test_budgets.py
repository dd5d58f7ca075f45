"""Budgets, the hook that guards them, and prices."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

from devkit.fixtures import ROOT
from tests.cli.shell import git, plant, records, run, run_without
from tests.cli.test_folders import BINARY


def test_a_share_is_of_each_models_own_window():
    status, _, error = run("count", "--budget=50%", "-mgpt-4o", "-mgpt-4", stdin=b" a" * 4097)
    assert (status, error) == (1, "omnitok: 4,097 tokens for gpt-4: 1 over the budget of 4,096\n")
    assert run("count", "--budget=29%", "--context-window=100", stdin=b" a" * 29)[0] == 0
    assert run("count", "--budget=2.5%", "--context-window=100", stdin=b" a" * 3)[0] == 1


def test_every_file_that_is_over_is_named_even_if_it_is_not_listed():
    plant({"a": " a" * 5, "b": " a" * 7})
    assert run("count", ".", "--budget-each=7")[0] == 0
    assert run("count", ".", "--budget-each=4", "--top=0") == (
        1,
        "16 total\n",
        "omnitok: a: 5 tokens for gpt-4o: 1 over the budget of 4\n"
        "omnitok: b: 7 tokens for gpt-4o: 3 over the budget of 4\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("count hello.txt a.pdf", "a.pdf: it is binary"),
        ("count a.parquet", "a.parquet: it is binary"),
        ("count images", "there is no text file in images"),
        ("count empty", "there is no text file in empty"),
        ("count . --include *.py,*.txt", "no text file passes --include"),
        ("count . --include *.py --diff HEAD", "no text file passes --include"),
        ("count hello.txt --exclude *.txt", "no text file passes --include"),
        ("count hello.txt prompts", "prompts: git ignores every file in it"),
        ("request request.json.gz", "request.json.gz: it is binary"),
    ],
)
def test_a_guard_never_passes_on_what_it_did_not_read(arguments, message):
    git("init")
    git("commit", "--allow-empty", "-m", "start")
    Path("empty").mkdir()
    plant(BINARY | {".gitignore": "prompts/*", "prompts/a": "a", "images/a": BINARY["a.png"]})
    plant({"request.json.gz": gzip.compress(b'{"messages": []}')})
    status, _, error = run(*arguments.split(), "--budget=100")
    assert status == 2 and message in error


def test_a_guard_says_that_a_filter_left_out_a_named_file():
    plant({"a.md": "a", "big.txt": "word " * 500})
    status, _, error = run("count", "--budget=100", "--include=*.md", "a.md", "big.txt")
    assert status == 0 and "leaves out 1 named file, such as big.txt" in error


def test_one_stray_nul_does_not_hide_a_long_text_from_a_budget():
    plant({"x/long.txt": b"word " * 50_000 + b"\0", "x/short.txt": "a"})
    assert (
        run("count", "--budget=100", "x")[0] == run("count", "--budget=100", "x/long.txt")[0] == 1
    )


@pytest.mark.slow
def test_the_hook_fails_a_commit(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    git("init", "--initial-branch=main", "hooks")
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", "hooks")
    git("-C", "hooks", "add", ".")
    git("-C", "hooks", "commit", "-m", "hooks")
    # The manual's configuration, but with this build in place of one that pre-commit would make.
    config = (ROOT / "docs/shell.md").read_text().split("```yaml\n")[1].split("```")[0]
    config = config.replace("/path/to/omnitok", str(tmp_path / "hooks"))
    plant({"project/.pre-commit-config.yaml": config + "        language: system\n"})
    monkeypatch.chdir("project")
    git("init")
    for command in ["autoupdate", "install"]:
        subprocess.run([sys.executable, "-m", "pre_commit", command], check=True)

    plant({"prompts/long.md": " a" * 8001, "prompts/short.md": "a", "other.md": " a" * 9000})
    git("add", ".")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        git("commit", "-m", "too long")
    assert "prompts/long.md: 8,001 tokens for gpt-4o: 1 over" in refused.value.stderr
    plant({"prompts/long.md": " a" * 8000})
    git("commit", "-am", "short enough")


@pytest.mark.slow
def test_the_cost_is_that_of_the_total_for_each_model():
    plant({"long.txt": " a" * 99_996})
    prices = [calc_price(Usage(input_tokens=100_000), m).total_price for m in ("gpt-4o", "gpt-4")]
    arguments = ["count", ".", "--cost", "-mgpt-4o", "-mgpt-4"]
    *figures, label = run(*arguments)[1].splitlines()[-1].split()
    assert [float(figure[1:]) for figure in figures] == list(map(float, prices)) and label == "cost"
    assert [one["cost"] for one in records(*arguments, "--json")[0]] == list(map(float, prices))


def test_no_price_is_an_error_after_the_count():
    status, output, error = run("count", "--cost", "-mo200k_base", "hello.txt")
    assert (status, output) == (2, "4 hello.txt\n4 total\n") and "no price for" in error
    status, _, error = run_without("genai_prices", "count", "--cost", "hello.txt")
    assert status == 2 and "omnitok[prices]" in error
