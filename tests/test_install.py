"""Each way to install, outside the checkout, on the oldest and the newest Python that we claim."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from devkit.fixtures import ROOT, program

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
FELL_BACK = "without its Rust extension, so the slower python backend runs"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSIONS = re.findall(r"Python :: (3\.\d+)", "\n".join(PROJECT["classifiers"]))
OLDEST, NEWEST = VERSIONS[0], VERSIONS[-1]

each_python = pytest.mark.parametrize("version", [OLDEST, NEWEST])


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        # The copies have the checkout's own sources, so they need not compile the core again.
        patch.setenv("CARGO_TARGET_DIR", os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target")))
        for variable in ("OMNITOK_BUILD", "OMNITOK_BACKEND", "PYTHONPATH"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the checkout's own files as they are now, with nothing built."""
    folder = tmp_path_factory.mktemp("source")
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for file in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / file).is_file():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / file, folder / file)
    return folder


@pytest.fixture(scope="module")
def native_wheel(source, tmp_path_factory):
    return build_wheel(source, tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="module")
def offline_wheel(source, tmp_path_factory):
    return build_wheel(source, tmp_path_factory.mktemp("pure"), "--config-settings=omnitok=offline")


@pytest.fixture(scope="module")
def sdist(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    script = "import sys, omnitok_build; omnitok_build.build_sdist(sys.argv[1])"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PYTHONPATH": "tools", "PATH": path}
    subprocess.run([sys.executable, "-c", script, folder], cwd=source, env=environment, check=True)
    [sdist] = folder.glob("*.tar.gz")
    return sdist


@pytest.fixture(scope="module")
def unpacked_sdist(sdist, native_wheel):
    """Unpacked once, so that it is compiled once. Its files are dated long ago, and cargo takes any
    build of them for fresh: so this comes after the wheel, which brings the build up to date."""
    subprocess.run(["tar", "xzf", sdist], cwd=sdist.parent, check=True)
    return sdist.with_name(sdist.name.removesuffix(".tar.gz"))


def hide_cargo(monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not Path(folder, "cargo").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))


def build_wheel(source, folder, *options):
    command = [*PIP, "wheel", "--no-deps", "--wheel-dir", folder, *options, source]
    subprocess.run(command, check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def install(version, *requirement):
    """Install into an empty environment, `env`."""
    is_ours = version == "{}.{}".format(*sys.version_info)
    python = sys.executable if is_ours else program("python", f"python={version}")
    subprocess.run([python, "-m", "venv", "--without-pip", "env"], check=True)
    command = [*PIP, "--python", "env/bin/python", "install", "--no-compile", *requirement]
    subprocess.run(command, check=True)


def do_the_main_job(backend, **variables):
    """It is the job that each file of a release is given. Only pure Python says what it is."""
    options = {"capture_output": True, "text": True, "env": {**os.environ, **variables}}
    smoke = ["env/bin/python", "-W", "error", ROOT / "tools/release/smoke.py", backend]
    done = subprocess.run(smoke, **options)
    assert done.returncode == 0, done.stderr

    done = subprocess.run(["env/bin/omnitok", "count"], input="Hello, world!", **options)
    assert (done.returncode, done.stdout) == (0, "4\n"), done.stderr
    said = [FELL_BACK in line for line in done.stderr.splitlines()]
    assert said == ([True] if backend == "python" else []), done.stderr


def test_the_oldest_python_is_claimed_alike_everywhere():
    assert PROJECT["requires-python"] == f">={OLDEST}"
    assert f"{OLDEST} to {NEWEST}" in (ROOT / "docs/install.md").read_text()


def test_each_extra_that_is_named_exists_and_is_documented():
    pages = [*ROOT.glob("python/**/*.py"), *ROOT.glob("docs/*.md")]
    named = {name for page in pages for name in re.findall(r"omnitok\[(\w+)]", page.read_text())}
    documented = re.findall(r"^\| `\[(\w+)]`", (ROOT / "docs/install.md").read_text(), re.M)
    assert named <= set(documented) == set(PROJECT["optional-dependencies"])


def test_lists_are_reached_in_place_only_on_the_versions_that_are_tested():
    source = (ROOT / "rust/python/src/lists.rs").read_text()
    assert f"NEWEST_PYTHON: (u8, u8) = ({NEWEST.replace('.', ', ')});" in source


@pytest.mark.builds
@pytest.mark.parametrize("version", VERSIONS)
def test_native_wheel(native_wheel, version):
    assert f"-cp{OLDEST.replace('.', '')}-abi3-" in native_wheel.name
    install(version, "--no-index", "--no-deps", native_wheel)
    do_the_main_job("native")


@pytest.mark.builds
@each_python
def test_native_from_the_sdist(unpacked_sdist, version):
    install(version, unpacked_sdist)
    do_the_main_job("native")


@pytest.mark.builds
@each_python
def test_pure_offline_wheel(offline_wheel, version):
    assert offline_wheel.name.endswith("-py3-none-any.whl")
    install(version, "--no-index", "--no-deps", offline_wheel)
    # With no cache, and with the first use of a socket as an error.
    Path("offline").mkdir()
    Path("offline/sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and sys.exit('not offline'))"
    )
    do_the_main_job("python", TIKTOKEN_CACHE_DIR="", PYTHONPATH="offline")


@pytest.mark.builds
def test_the_offline_wheel_has_the_same_ranks_without_cargo(
    source, offline_wheel, monkeypatch, tmp_path
):
    def ranks(wheel):
        with zipfile.ZipFile(wheel) as archive:
            return [file.CRC for file in archive.filelist if file.filename.endswith(".tiktoken")]

    hide_cargo(monkeypatch)
    wheel = build_wheel(source, tmp_path, "--config-settings=omnitok=offline")
    assert len(ranks(wheel)) == 4 and ranks(wheel) == ranks(offline_wheel)


@pytest.mark.builds
@pytest.mark.parametrize("kind", ["sdist", "editable", "git"])
def test_pure_where_there_is_no_cargo(source, sdist, monkeypatch, tmp_path, kind):
    requirement = [sdist] if kind == "sdist" else ["--editable", source]
    if kind == "git":
        clone = shutil.copytree(source, tmp_path / "clone")
        git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=all"]):
            subprocess.run([*git, *step], check=True)
        requirement = [f"git+{clone.as_uri()}"]
    hide_cargo(monkeypatch)
    install(OLDEST, "--no-cache-dir", "--no-deps", *requirement)
    do_the_main_job("python")


@pytest.mark.builds
def test_pure_on_request(source, monkeypatch, tmp_path):
    monkeypatch.setenv("OMNITOK_BUILD", "pure")
    assert build_wheel(source, tmp_path).name.endswith("-py3-none-any.whl")


@pytest.mark.builds
def test_a_failed_compile_stays_an_error(source, monkeypatch, tmp_path):
    monkeypatch.setenv("RUSTFLAGS", "--no-such-flag")
    with pytest.raises(subprocess.CalledProcessError):
        build_wheel(source, tmp_path)
    assert not list(tmp_path.glob("*.whl"))
