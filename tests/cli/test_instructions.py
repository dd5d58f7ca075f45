"""`omnitok instructions`. The agents' rules are tried on the core, and the rest on the command."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest

import omnitok
from devkit.fixtures import ROOT
from devkit.neovim import run_lua
from omnitok import _native
from tests.cli.shell import git, plant, records, run, run_without

SKILL = "---\nname: ship\ndescription: Ships it.\n{}---\nThe steps.\n"


@pytest.fixture(autouse=True)
def project(hello, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_MODEL", "CLAUDE_", "CODEX_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    git("init", "project")
    monkeypatch.chdir("project")


def loaded(agent, folder="."):
    """The texts that are always loaded, those on demand, and the problems, each by its path."""
    texts = []

    def keep(text):
        """Give each text a count that tells which text it is, even once it is multiplied."""
        texts.append(text)
        return 1 + len(texts) * 1000

    [report] = _native.count_instructions(folder, agent, ("", keep, True, None))

    def by_path(files):
        numbers = {
            os.path.relpath(file["path"]): divmod(file["num_tokens"], 1000) for file in files
        }
        return {path: texts[total // times - 1] for path, (total, times) in numbers.items()}

    problems = [
        f"{os.path.relpath(p['path'])}:{p['line']}: {p['message']}" for p in report["problems"]
    ]
    return by_path(report["files"]), by_path(report["on_demand"]), problems


def test_claude_loads_from_the_root_down_and_subfolders_on_demand():
    always = ["../home/.claude/CLAUDE.md", "../home/.claude/rules/mine.md", "../CLAUDE.md"]
    always += ["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/.deep/a.md", "CLAUDE.local.md"]
    plant(dict.fromkeys([*always, "AGENTS.md", "src/CLAUDE.md", "vendor/CLAUDE.md"], "a"))
    plant({".claude/rules/api.md": '---\npaths:\n  - "api/**"\n---\nRule\n'})
    plant({".gitignore": "CLAUDE.local.md\nvendor"})
    assert list(loaded("claude")[0]) == always
    assert loaded("claude")[1] == {".claude/rules/api.md": "Rule\n", "src/CLAUDE.md": "a"}
    assert list(loaded("claude", "src")[0]) == [*always, "src/CLAUDE.md"]
    plant({".claude/settings.local.json": '{"claudeMdExcludes": ["**/project/.claude/**"]}'})
    assert list(loaded("claude")[0]) == [*always[:4], "CLAUDE.local.md"]


def test_claude_follows_imports_four_deep_and_loads_each_file_once():
    plant({"CLAUDE.md": "<!-- a note -->\n@d/1.md `@code.md` @~/mine.md, @alice\n@gone.md. @a.png"})
    plant({"a.png": b"\0"})
    plant({f"d/{n}.md": f"@{n + 1}.md @../CLAUDE.md" for n in range(1, 4)})
    plant({"d/4.md": "@5.md", "d/5.md": "a", "code.md": "a", "../home/mine.md": "a"})
    always, _, problems = loaded("claude")
    assert list(always) == ["CLAUDE.md", *(f"d/{n}.md" for n in range(1, 5)), "../home/mine.md"]
    assert "note" not in always["CLAUDE.md"]
    assert problems == [
        "d/4.md:1: the import @5.md is over four imports deep, and is not followed",
        "CLAUDE.md:3: the import @gone.md is missing",
        "CLAUDE.md:3: the import @a.png is a kind of file that Claude Code leaves out",
    ]


def test_claude_reads_agents_md_where_there_is_no_claude_md():
    plant(dict.fromkeys(["AGENTS.md", "a/AGENTS.md", "b/AGENTS.md", "b/CLAUDE.md"], "a"))
    assert [list(paths) for paths in loaded("claude")[:2]] == [
        ["AGENTS.md"],
        ["a/AGENTS.md", "b/CLAUDE.md"],
    ]
    assert list(loaded("claude", "b")[0]) == ["b/CLAUDE.md"]
    options = {"options": {"instructionFiles": "claude-md-and-agents-md"}}
    settings = {"pluginConfigs": {"cc-plugin-agents-md@builtin": options}}
    plant({"../home/.claude/settings.json": json.dumps(settings)})
    assert list(loaded("claude", "b")[0]) == ["AGENTS.md", "b/CLAUDE.md", "b/AGENTS.md"]


def test_claude_lists_skills_commands_and_subagents():
    plant({f".claude/skills/{name}/SKILL.md": SKILL.format("") for name in ("a", "b", "off")})
    plant({".claude/skills/manual/SKILL.md": SKILL.format("disable-model-invocation: true\n")})
    plant({"../home/.claude/skills/b/SKILL.md": SKILL.format(f"when_to_use: {'x' * 2000}\n")})
    plant({".claude/commands/go.md": "Go on.\n\nMore.", ".claude/agents/x/y.md": SKILL.format("")})
    plant({".claude/settings.json": '{"skillOverrides": {"off": "off"}}'})
    always, on_demand, _ = loaded("claude")
    assert always == {
        "../home/.claude/skills/b/SKILL.md": "b: " + f"Ships it. - {'x' * 2000}"[:1536],
        ".claude/skills/a/SKILL.md": "a: Ships it.",
        ".claude/commands/go.md": "go: Go on.",
        ".claude/agents/x/y.md": "ship: Ships it.",
    }
    assert on_demand.keys() == {*always, ".claude/skills/manual/SKILL.md"}
    assert on_demand[".claude/skills/a/SKILL.md"] == "The steps.\n"


def test_claude_loads_the_start_of_its_own_notes():
    name = re.sub("[^A-Za-z0-9]", "-", os.getcwd())
    plant({(path := f"../home/.claude/projects/{name}/memory/MEMORY.md"): "a\n" * 300})
    assert loaded("claude")[0] == {path: "a\n" * 200}


def test_codex_takes_one_file_from_each_folder_up_to_its_limit():
    plant({"../AGENTS.md": "above", "../home/.codex/AGENTS.md": "mine", "AGENTS.md": "@a/TEAM.md"})
    plant({"a/TEAM.md": "team", "a/b/AGENTS.md": "no", "a/b/AGENTS.override.md": "x" * 40_000})
    always, _, problems = loaded("codex", "a/b")
    assert list(always.values()) == ["mine", "@a/TEAM.md", "x" * (32768 - 10)]
    assert "Codex stops here" in problems[0]
    settings = 'project_doc_max_bytes = 16\nproject_doc_fallback_filenames = ["TEAM.md"]'
    plant({"../home/.codex/config.toml": settings})
    assert list(loaded("codex", "a/b")[0].values()) == ["mine", "@a/TEAM.md", "team", "xx"]


def test_codex_lists_the_skills_that_it_may_choose():
    plant({f".agents/skills/{name}/SKILL.md": SKILL.format("") for name in ("a/b", "c", "off")})
    plant({".agents/skills/c/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false"})
    off = Path(".agents/skills/off/SKILL.md").resolve()
    plant({"../home/.codex/config.toml": f'[[skills.config]]\npath = "{off}"\nenabled = false'})
    always, on_demand, _ = loaded("codex")
    assert always == {".agents/skills/a/b/SKILL.md": "ship: Ships it."}
    assert list(on_demand) == [*always, ".agents/skills/c/SKILL.md"]


def test_gemini_pastes_each_import_from_within_the_project():
    plant({"GEMINI.md": "@./a.md @./b.md @../hello.txt", "a.md": "@./b.md", "b.md": "one two"})
    plant({"AGENTS.md": "a", "src/GEMINI.md": "a", ".gemini/skills/a/SKILL.md": SKILL.format("")})
    plant({".gemini/settings.json": '// mine\n{"context": {"fileName": "AGENTS.md"}}'})
    always, on_demand, problems = loaded("gemini")
    assert list(always) == ["AGENTS.md", "GEMINI.md", "a.md", "b.md", ".gemini/skills/a/SKILL.md"]
    assert list(on_demand) == ["src/GEMINI.md", ".gemini/skills/a/SKILL.md"]
    assert "@../hello.txt is outside the project" in problems[0]
    twice = records("instructions", "--json", "--agent=gemini", "-mgpt-4o")[0]["files"][3]
    assert (twice["num_tokens"], twice["note"]) == (4, "imported by a.md, loaded 2 times")


@pytest.mark.parametrize("name", ["CLAUDE.md", "GEMINI.md"])
def test_loops_pipes_and_huge_files_end_and_never_pass_a_budget(name):
    everything = " ".join(f"@{n}.md" for n in range(20))
    plant({f"{n}.md": everything for n in range(20)})
    plant({name: f"@pipe @/dev/zero @huge.md {everything}", "huge.md": "word " * 300_000})
    os.truncate("huge.md", 1 << 36)
    os.mkfifo("pipe")
    status, output, error = run("instructions", "--json", "--budget=1m")
    assert status == 2 and json.loads(output)["exact"] is False
    assert "pipe:1: not counted: it is not a regular file" in error and "4 MiB" in error


def test_each_agent_counts_with_its_own_model():
    text = "Naïve   guidelines: 12345 中文\n" * 20
    plant({"AGENTS.md": text, "GEMINI.md": text})
    assert [r["agent"] for r in records("instructions", "--json")[0]] == ["codex", "gemini"]
    plant({".claude/settings.json": '{"model": "haiku"}'})
    plant({".codex/config.toml": 'model = "./tokenizer.json"'})
    [reports] = records("instructions", "--json")
    assert [r["model"] for r in reports] == ["claude-haiku-4-5", "gpt-5.3-codex", "gemini-2.5-pro"]
    for report in reports:
        tokenizer = omnitok.from_pretrained(report["model"])
        assert (report["num_tokens"], report["exact"]) == (tokenizer.count(text), tokenizer.exact)


def test_the_report_has_no_text_and_guards_a_budget():
    plant({"CLAUDE.md": "@.env\n@gone.md", ".env": "KEY= @top.secret", "a/CLAUDE.md": "a b"})
    assert run("instructions", "-mgpt-4o", "--budget=11") == (
        1,
        "Claude Code, with gpt-4o\n"
        " 7  CLAUDE.md\n"
        " 5  .env (imported by CLAUDE.md)\n"
        "12  always loaded, and sent with every request\n\n"
        " 2  a/CLAUDE.md (for its folder)\n"
        " 2  only on demand\n\n"
        "An agent's own prompt, tools and plugins are not counted.\n",
        "omnitok: CLAUDE.md:2: the import @gone.md is missing\n"
        "omnitok: 12 tokens for Claude Code: 1 over the budget of 11\n",
    )
    assert run("instructions", "-mgpt-4o", "--backend=tiktoken", "--budget=12")[0] == 0


def test_a_list_of_skills_that_the_agent_would_shorten_is_an_estimate():
    long = SKILL.replace("Ships it.", "word " * 200).format("")
    plant({f".claude/skills/{n}/SKILL.md": long for n in range(9)})
    [report] = records("instructions", "--json", "-mgpt-4o")
    assert not report["exact"] and "shortens" in report["problems"][0]["message"]


def test_nothing_to_count_is_an_error():
    assert run("instructions", "--budget=1k")[0] == run("instructions", "absent")[0] == 2
    plant({"CLAUDE.md": "a"})
    assert "Codex loads no instructions" in run("instructions", "--agent=codex")[2]
    status, _, error = run_without("omnitok._native", "instructions")
    assert status == 2 and "Rust extension" in error


def test_the_hook_guards_a_budget():
    hook = (ROOT / ".pre-commit-hooks.yaml").read_text().split("id: omnitok-instructions")[1]
    command = shlex.split(re.search("entry: omnitok (.*)", hook)[1])
    command += re.search(r"args: \[(.*)\]", hook)[1].split(", ")
    plant({"CLAUDE.md": "@long.md", "long.md": "word " * 1000})
    assert run(*command)[0] == 0
    plant({"long.md": "word " * 20_000})
    assert run(*command)[0] == 1


def test_neovim_gets_the_same_report():
    plant({"CLAUDE.md": "@a.md @gone.md", "a.md": "one two", "a/CLAUDE.md": "a"})
    [expected] = records("instructions", "--json")
    script = 'return require("omnitok.library").require().instructions(..., {}):take()'
    [[report]] = run_lua(script, os.getcwd())
    assert report["num_tokens"] == expected["num_tokens"]
    assert [file["always"] for file in report["files"]] == [True, True, False]
    assert report["problems"][0]["message"] == expected["problems"][0]["message"]
