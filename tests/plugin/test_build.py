"""Building the library with cargo, and one that is left from another version."""

import shutil
import subprocess
import tomllib

import pytest

from devkit.fixtures import ROOT, program
from devkit.neovim import LIBRARY, Editor, copy_without_library, run_lua

REPORT = f"""echo '{{"target": {{"name": "omnitok_native"}}, "filenames": ["{LIBRARY}"]}}'"""


def use_cargo(editor, folder, script, version="1.99.0"):
    """A stand-in for cargo, whose real build is tested below."""
    cargo = folder / "bin/cargo"
    cargo.parent.mkdir(exist_ok=True)
    cargo.write_text(f"#!/bin/sh\n[ $1 = --version ] && echo cargo {version} && exit\n{script}\n")
    cargo.chmod(0o755)
    editor.lua("vim.env.PATH = ...", str(cargo.parent))


def test_a_build_fails_in_one_line_or_takes_effect_at_once(version, tmp_path):
    with Editor(version, plugin=copy_without_library(tmp_path)) as editor:
        editor.type("iHello, world!<Esc>")
        editor.shows("~4 tok", model=None)
        use_cargo(editor, tmp_path, "echo 'error: linker `cc` not found' >&2; exit 101")
        assert "(error: linker `cc` not found)" in editor.build()
        use_cargo(editor, tmp_path, REPORT, version="1.63.0")
        assert "cannot download its library" in editor.build()

        use_cargo(editor, tmp_path, REPORT)
        assert editor.build() == "omnitok: its library is built"
        editor.wait_for(lambda: editor.statuslines()[0][:5], "4 tok")

        installed = tmp_path / "lua/omnitok/native.so"
        loaded_inode = installed.stat().st_ino
        assert "restart Neovim" in editor.build()
        assert installed.stat().st_ino != loaded_inode
        assert editor.count() == 4


@pytest.mark.slow
@pytest.mark.parametrize("run", ["dofile(...)", "lazily(loadfile(...))", "lazily(dofile, ...)"])
def test_a_plugin_manager_runs_build_lua(version, tmp_path, run):
    lazily = """local function lazily(run, file)
          local step = coroutine.wrap(function() run(file) return true end)
          while not step() do vim.wait(5) end
        end """
    plugin = copy_without_library(tmp_path / "a folder, oddly named")
    with Editor(version, statusline="") as editor:
        use_cargo(editor, tmp_path, "echo 'error: no space' >&2; exit 101")
        script = f"{lazily} return {{ pcall(function(...) {run} end, ...) }}"
        ok, error = editor.lua(script, str(plugin / "build.lua"))
        assert not ok and "mend the build: cargo failed (error: no space)" in error
        use_cargo(editor, tmp_path, REPORT)
        assert editor.lua(script, str(plugin / "build.lua")) == [True]
    assert (plugin / "lua/omnitok/native.so").exists()


def test_build_lua_runs_cargo():
    old_inode = LIBRARY.stat().st_ino
    subprocess.run([program("nvim"), "--clean", "-l", ROOT / "build.lua"], check=True)
    assert LIBRARY.stat().st_ino != old_inode
    assert run_lua("return require('omnitok').count()") == [0, True]


def test_the_plugin_has_the_version_of_the_workspace():
    workspace = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]
    assert run_lua("return require('omnitok.version')") == [workspace["package"]["version"]]


def test_a_library_of_another_version_is_not_used(version, tmp_path):
    plugin = copy_without_library(tmp_path)
    (plugin / "lua/omnitok/native.so").symlink_to(LIBRARY)
    (plugin / "lua/omnitok/version.lua").write_text('return "99.0.0"')
    with Editor(version, plugin=plugin) as editor:
        editor.type("iHello, world!<Esc>")
        editor.shows("~4 tok", model=None)
        editor.wait_for(lambda: len(editor.notices()), 1)
        assert editor.notices()[0].endswith("and the plugin 99.0.0; run :Omnitok build")


@pytest.mark.parametrize(
    ("addition", "fits"), [("\r\n// a remark\n", True), ("fn new() {}", False)]
)
def test_a_library_from_other_sources_of_the_same_version_is_not_used(tmp_path, addition, fits):
    plugin = copy_without_library(tmp_path)
    (plugin / "lua/omnitok/native.so").symlink_to(LIBRARY)
    sources = shutil.copytree(ROOT / "rust/lua/src", plugin / "rust/lua/src")
    with open(sources / "job.rs", "a") as file:
        file.write(addition)
    ok, answer, *_ = run_lua("return pcall(require('omnitok').count)", plugin=plugin)
    refusal = "omnitok: its library is from another commit than the plugin; run :Omnitok build"
    assert (ok, answer) == ((True, 0) if fits else (False, refusal))


def test_after_a_failed_build_the_advice_is_its_remedy(version, tmp_path):
    plugin = copy_without_library(tmp_path)
    with Editor(version, plugin=plugin) as editor:
        editor.shows("~0 tok", model=None)
        editor.wait_for(lambda: len(editor.notices()), 1)
        editor.lua("vim.env.PATH = ''")
        assert "install Rust 1." in editor.build()
        assert "install Rust 1." in editor.health()
    with Editor(version, plugin=plugin) as editor:
        editor.wait_for(lambda: len(editor.notices()), 1)
        assert "the last build failed" in editor.notices()[0]
        assert "install Rust 1." in editor.notices()[0]
