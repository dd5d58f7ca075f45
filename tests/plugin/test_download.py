"""Without cargo, the library comes from a release of the plugin's remote: here, a loopback one."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from devkit.fixtures import ROOT, program
from devkit.neovim import LIBRARY, Editor, copy_without_library, run_lua
from tests.sources.stores import Answer, Server

SECRET = "hunter2"


@pytest.fixture(scope="module")
def name():
    return run_lua("return require('omnitok.install.platform').library_name()")[0]


@pytest.fixture(scope="module")
def folder():
    """The path of this version's release."""
    [version] = run_lua("return require('omnitok.version')")
    return f"/owner/omnitok/releases/download/v{version}/"


@pytest.fixture
def server(name, folder):
    """It has a release, and sends the library on to other storage, as GitHub does."""

    def publish(library):
        checksum = hashlib.sha256(library).hexdigest()
        checksums = f"{'0' * 64}  {name}.other\n{checksum}  {name}\n"
        server.answers = {
            f"{folder}SHA256SUMS": Answer(body=checksums.encode()),
            folder + name: Answer(302, headers={"Location": "/storage"}),
            "/storage": Answer(body=library),
        }

    with Server() as server:
        server.answer = lambda request: server.answers.get(request.path, Answer(404))
        server.release = publish
        publish(LIBRARY.read_bytes())
        yield server


class Clone:
    """The plugin, on a machine that has git, curl and sha256sum, and nothing else."""

    def __init__(self, folder, remote):
        self.root = copy_without_library(folder / "omnitok")
        self.library = self.root / "lua/omnitok/native.so"
        self.programs = folder / "bin"
        self.programs.mkdir()
        for name in ["git", "curl", "sha256sum"]:
            (self.programs / name).symlink_to(program(name))
        self.git("init", "--quiet")
        self.git("remote", "add", "origin", remote)

    def git(self, *arguments):
        subprocess.run(["git", "-C", self.root, *arguments], check=True)

    def build(self):
        command = [program("nvim"), "--clean", "-l", self.root / "build.lua"]
        environment = {"PATH": str(self.programs), "HOME": str(self.root.parent)}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    def refusal(self):
        """The one line with which a build fails. The library that was there must stay."""
        self.library.write_text("a working library")
        done = self.build()
        assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
        assert "install Rust 1." in done.stderr and SECRET not in done.stderr
        assert [file.read_text() for file in self.root.rglob("native*")] == ["a working library"]
        return done.stderr

    def stand_in_for_curl(self):
        """For addresses that are not the test's own: it notes its arguments, and fails."""
        curl = self.programs / "curl"
        curl.unlink()
        curl.write_text('#!/bin/sh\necho "$@" > "$0.log"; echo "curl: (6) no host" >&2; exit 6\n')
        curl.chmod(0o755)
        return Path(f"{curl}.log")


@pytest.fixture
def clone(server, tmp_path):
    return Clone(tmp_path, server.url.replace("//", f"//user:{SECRET}@") + "/owner/omnitok.git")


@pytest.mark.slow
def test_a_download_takes_effect_at_once_and_sends_no_password(version, clone, server):
    with Editor(version, plugin=clone.root) as editor:
        editor.lua("vim.env.PATH = ...", str(clone.programs))
        editor.type("iHello, world!<Esc>")
        editor.shows("~4 tok", model=None)
        assert editor.build() == "omnitok: its library is downloaded"
        editor.wait_for(lambda: editor.statuslines()[0][:5], "4 tok")

        loaded_inode = clone.library.stat().st_ino
        assert "restart Neovim" in editor.build()
        assert clone.library.stat().st_ino != loaded_inode

        server.answers.clear()
        assert "check out a version of the plugin that has a public release" in editor.build()
        assert editor.count() == 4
    assert server.requests and not any("Authorization" in r.headers for r in server.requests)


def test_a_failed_build_falls_back_to_the_download(clone):
    cargo = clone.programs / "cargo"
    cargo.write_text(
        "#!/bin/sh\n[ $1 = --version ] && echo cargo 1.99.0 && exit\n"
        "echo 'error: no linker' >&2; exit 101\n"
    )
    cargo.chmod(0o755)
    assert "is downloaded, since cargo failed (error: no linker)" in clone.build().stdout
    assert clone.library.stat().st_size == LIBRARY.stat().st_size


def test_a_stalled_download_does_not_hold_up_quitting(version, clone, server):
    server.on("SHA256SUMS", lambda _: server.closing.wait() and Answer(404))
    with Editor(version, plugin=clone.root) as editor:
        editor.lua("vim.env.PATH = ...", str(clone.programs))
        editor.type(":Omnitok build<CR>")
        editor.wait_for(lambda: len(server.requests), 1)
        assert editor.quit() == 0


@pytest.mark.slow
def test_shasum_will_do_and_a_curlrc_changes_nothing(clone, server):
    (clone.programs / "sha256sum").unlink()
    assert "neither sha256sum nor shasum" in clone.refusal()
    (clone.programs / "shasum").symlink_to(program("shasum"))
    (clone.root.parent / ".curlrc").write_text("include\n")
    assert clone.build().returncode == 0
    assert clone.library.stat().st_size == LIBRARY.stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "answer", "expected"),
    [
        ("SHA256SUMS", Answer(404), "there is no http://127.0.0.1:"),
        ("SHA256SUMS", Answer(body=b"<html>Sign in"), "SHA256SUMS does not list omnitok-nvim-"),
        ("SHA256SUMS", Answer(503), "error: 503); check the network and try again"),
        ("/storage", Answer(body=b"something else"), "does not match its checksum; try again"),
        ("/storage", Answer(body=b"cut", headers={"Content-Length": 9}), "(curl: (18) "),
        ("/storage", Answer(headers={"Content-Length": 1 << 40}), "(curl: (63) "),
        ("/storage", Answer(302, headers={"Location": LIBRARY.as_uri()}), "(curl: (1) "),
    ],
    ids=["no release", "a page", "an outage", "changed", "cut short", "endless", "not the web"],
)
def test_a_bad_answer(clone, server, ending, answer, expected):
    server.on(ending, lambda _: answer)
    assert expected in clone.refusal()


def test_a_library_that_does_not_load(clone, server):
    server.release(b"built for another machine" * 9)
    assert "does not load here (invalid ELF header)" in clone.refusal()


def test_a_library_of_another_version(clone, server, folder):
    (clone.root / "lua/omnitok/version.lua").write_text('return "99.0.0"')
    assert "/download/v99.0.0/SHA256SUMS; check out a version" in clone.refusal()
    mislabelled = folder.replace(Path(folder).name, "v99.0.0")
    server.answers = {path.replace(folder, mislabelled): a for path, a in server.answers.items()}
    assert "and the plugin 99.0.0" in clone.refusal()


@pytest.mark.parametrize("missing", ["curl", "git"])
def test_a_missing_program(clone, missing):
    (clone.programs / missing).unlink()
    assert f"{missing} is not on PATH; install it" in clone.refusal()


def test_no_remote_of_its_own(clone, server, tmp_path):
    shutil.copytree(clone.root / ".git", tmp_path / ".git")
    clone.git("remote", "remove", "origin")
    assert "has no git remote; install the plugin by cloning" in clone.refusal()
    shutil.rmtree(clone.root / ".git")
    assert "has no git remote" in clone.refusal()
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "remote",
    [
        "git@example.com:owner/omnitok.git",
        "example.com:/owner/omnitok",
        f"ssh://git:{SECRET}@example.com:2222/owner/omnitok.git/",
        f"https://user@work:{SECRET}@example.com/owner/omnitok",
    ],
)
def test_each_kind_of_remote_leads_to_its_own_host(clone, folder, remote):
    log = clone.stand_in_for_curl()
    clone.git("remote", "set-url", "origin", remote)
    assert "git remote set-url origin" in clone.refusal()
    assert log.read_text().endswith(f" https://example.com{folder}SHA256SUMS\n")
    assert "--proto-redir =https " in log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "remote",
    [
        "../omnitok",
        "C:/plugins/omnitok",
        "file:///plugins/omnitok",
        f"https://user:12/{SECRET}@example.com/owner/omnitok",
        f"https://example.com/owner/omnitok?token={SECRET}",
        f"user:{SECRET}@example.com:owner/omnitok",
    ],
)
def test_a_remote_with_no_plain_web_address(clone, remote):
    log = clone.stand_in_for_curl()
    clone.git("remote", "set-url", "origin", remote)
    assert "has no web address; give the repository's https address" in clone.refusal()
    assert not log.exists()


def test_the_platforms_are_those_that_the_workflow_builds():
    script = """
        local platform, names = require("omnitok.install.platform"), {}
        for _, system in ipairs({ "Linux", "musl", "OSX", "Windows", "BSD" }) do
          for _, processor in ipairs({ "x64", "arm64", "arm" }) do
            jit.os, jit.arch = system, processor
            platform.is_musl = function() return system == "musl" end
            table.insert(names, (select(2, pcall(platform.library_name))))
          end
        end
        return names"""
    [names] = run_lua(script)
    assert names[-1].startswith("none is released for BSD on arm; use Neovim for")
    targets = re.findall(r"target: (\w\S+)", (ROOT / ".github/workflows/release.yml").read_text())
    built = {f"omnitok-nvim-{t}.{'dll' if 'windows' in t else 'so'}" for t in targets}
    assert {name for name in names if not name.startswith("none is")} == built


def test_the_library_does_the_job_that_a_release_gives_it(version, name, tmp_path):
    (tmp_path / name).symlink_to(LIBRARY)
    command = [program("nvim", version), "--clean", "-l", "tools/release/smoke.lua", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
