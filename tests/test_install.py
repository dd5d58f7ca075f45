"""Each way to install, tried outside the checkout by running the command."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.material import ROOT, cache_dir

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
FELL_BACK = "without its Rust extension, so the slower python backend runs"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Each build has another path, but they share the compiled dependencies.
    monkeypatch.setenv("CARGO_TARGET_DIR", str(cache_dir() / "install-target"))
    for variable in ("OMNITOK_BUILD", "OMNITOK_BACKEND", "PYTHONPATH"):
        monkeypatch.delenv(variable, raising=False)
    Path("hello.txt").write_text("Hello, world!")


@pytest.fixture
def source():
    """A copy of the checkout's own files as they are now, with nothing built."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for file in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / file).is_file():
            Path("source", file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / file, Path("source", file))
    return Path("source").resolve()


def hide_cargo(monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not Path(folder, "cargo").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))


def build_wheel(source, *options):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir=dist", *options, source], check=True)
    [wheel] = Path("dist").glob("*.whl")
    return wheel


def install_and_count(*requirement, **variables):
    """Install into an empty environment. Gives what `omnitok count` said on standard error."""
    venv.create("env", symlinks=True)
    subprocess.run([*PIP, "--python", "env/bin/python", "install", *requirement], check=True)
    command, environment = ["env/bin/omnitok", "count", "hello.txt"], {**os.environ, **variables}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout) == (0, "4\n"), done.stderr
    return done.stderr


def test_native_wheel(source):
    wheel = build_wheel(source)
    assert "abi3" in wheel.name
    assert install_and_count("--no-index", "--no-deps", wheel, OMNITOK_BACKEND="native") == ""


def test_native_from_the_sdist(source):
    assert install_and_count(build_sdist(source), OMNITOK_BACKEND="native") == ""


def test_native_from_a_git_url(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=all"]):
        subprocess.run([*git, *step], check=True)
    assert install_and_count(f"git+{source.as_uri()}", OMNITOK_BACKEND="native") == ""


def build_sdist(source):
    script = "import sys, omnitok_build; omnitok_build.build_sdist(sys.argv[1])"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PYTHONPATH": "tools", "PATH": path}
    command = [sys.executable, "-c", script, Path("dist").resolve()]
    subprocess.run(command, cwd=source, env=environment, check=True)
    [sdist] = Path("dist").glob("*.tar.gz")
    return sdist


@pytest.mark.parametrize("has_cargo", [True, False])
def test_pure_offline_wheel(source, monkeypatch, has_cargo):
    if not has_cargo:
        hide_cargo(monkeypatch)
    wheel = build_wheel(source, "--config-settings=omnitok=offline")
    assert wheel.name.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert sum(file.endswith(".tiktoken") for file in archive.namelist()) == 4

    # With no cache, and with the first use of a socket as an error.
    Path("offline").mkdir()
    Path("offline/sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and sys.exit('not offline'))"
    )
    said = install_and_count(
        "--no-index", "--no-deps", wheel, TIKTOKEN_CACHE_DIR="", PYTHONPATH="offline"
    )
    assert FELL_BACK in said and said.count("\n") == 1


@pytest.mark.parametrize("kind", ["sdist", "editable"])
def test_pure_where_there_is_no_cargo(source, monkeypatch, kind):
    requirement = [build_sdist(source)] if kind == "sdist" else ["--editable", source]
    hide_cargo(monkeypatch)
    assert FELL_BACK in install_and_count("--no-cache-dir", *requirement)


def test_pure_on_request(source, monkeypatch):
    monkeypatch.setenv("OMNITOK_BUILD", "pure")
    assert build_wheel(source).name.endswith("-py3-none-any.whl")


def test_a_failed_compile_stays_an_error(source, monkeypatch):
    monkeypatch.setenv("RUSTFLAGS", "--no-such-flag")
    with pytest.raises(subprocess.CalledProcessError):
        build_wheel(source)
    assert not list(Path("dist").glob("*.whl"))
