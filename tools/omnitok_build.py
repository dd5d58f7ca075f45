"""The build backend: maturin where there is Rust, and pure Python where there is none.

`OMNITOK_BUILD`, or the config setting `omnitok`, chooses outright:

- `native`: with the extension.
- `pure`: without it.
- `offline`: without it, and with OpenAI's ranks in the wheel.

The choice is made before anything is compiled, so a compile error stays an error.
"""

import contextlib
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

Settings = Mapping[str, Any] | None

_ROOT = Path(__file__).resolve().parents[1]
_KINDS = ("native", "pure", "offline")
_MATURIN = "maturin>=1.9.4,<2"
_FLIT = "flit_core>=3.11,<5"


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return [_MATURIN if _kind(config_settings) == "native" else _FLIT]


get_requires_for_build_editable = get_requires_for_build_wheel


def get_requires_for_build_sdist(config_settings: Settings = None) -> list[str]:
    return [_MATURIN]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _ensure_catalog()
    kind = _kind(config_settings)
    if kind == "native":
        return str(_maturin().build_wheel(wheel_directory, config_settings, metadata_directory))
    wheel_directory = os.path.abspath(wheel_directory)
    with _pure_project() as flit:
        built = shutil.ignore_patterns("*.so", "*.pyd", "*.dSYM", "__pycache__")
        shutil.copytree(_ROOT / "python/omnitok", "omnitok", ignore=built)
        if kind == "offline":
            _add_ranks(Path("omnitok/ranks"))
        return str(flit.build_wheel(wheel_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _ensure_catalog()
    if _kind(config_settings) == "native":
        return str(_maturin().build_editable(wheel_directory, config_settings, metadata_directory))
    wheel_directory = os.path.abspath(wheel_directory)
    with _pure_project() as flit:
        Path("src").symlink_to(_ROOT / "python", target_is_directory=True)
        return str(flit.build_editable(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    return str(_maturin().build_sdist(sdist_directory, config_settings))


def _ensure_catalog() -> None:
    """Copy the catalog into the package, where a checkout or an archive has no link to it."""
    packaged = _ROOT / "python/omnitok/_fallback/catalog.toml"
    if not packaged.is_symlink():
        shutil.copyfile(_ROOT / "rust/catalog/catalog.toml", packaged)


def _kind(settings: Settings) -> str:
    kind = (settings or {}).get("omnitok") or os.environ.get("OMNITOK_BUILD")
    if not kind:
        return "native" if shutil.which("cargo") else "pure"
    if kind not in _KINDS:
        sys.exit(f"omnitok has no build called {kind!r}; choose from {', '.join(_KINDS)}")
    return str(kind)


def _maturin() -> Any:
    if not shutil.which("cargo"):
        sys.exit("this build of omnitok needs cargo on PATH; install Rust, or build a pure wheel")
    os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
    return importlib.import_module("maturin")


@contextlib.contextmanager
def _pure_project() -> Iterator[Any]:
    """Work in a scratch project with the same metadata, and give flit's backend for it."""
    cargo = tomllib.loads((_ROOT / "Cargo.toml").read_text(encoding="utf-8"))
    version = f'version = "{cargo["workspace"]["package"]["version"]}"'
    project = (_ROOT / "pyproject.toml").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        project = project.replace('dynamic = ["version"]', version)
        # The other licences are those of vocabularies that only the extension has.
        project = re.sub("license-files = .*", 'license-files = ["LICENSE"]', project)
        Path("pyproject.toml").write_text(project, encoding="utf-8")
        for file in ("README.md", "LICENSE"):
            shutil.copy(_ROOT / file, file)
        yield importlib.import_module("flit_core.buildapi")


def _add_ranks(folder: Path) -> None:
    """Take OpenAI's ranks from where the extension does or, without cargo, the `python` backend."""
    sys.path.insert(0, str(_ROOT / "python"))
    from omnitok._fallback import catalog
    from omnitok._fallback.files import openai

    assets = _crate_assets() if shutil.which("cargo") else None
    folder.mkdir()
    for name in catalog.table()["ranks"]:
        file = f"{name}.tiktoken"
        content = (assets / file).read_bytes() if assets else openai.rank_file(name)
        if not openai.is_published(name, content):
            sys.exit(f"tiktoken-rs has other ranks for {name} than OpenAI published")
        (folder / file).write_bytes(content)


def _crate_assets() -> Path:
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    command = ["cargo", "metadata", "--format-version=1", f"--filter-platform={host}"]
    packages = json.loads(subprocess.check_output(command, cwd=_ROOT))["packages"]
    manifest = next(p["manifest_path"] for p in packages if p["name"] == "tiktoken-rs")
    return Path(manifest).with_name("assets")
