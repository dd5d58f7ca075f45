"""The libraries under test, and the environments that hold them.

All run on the interpreter of one empty virtual environment and find their packages through
PYTHONPATH, so that none starts more slowly for the `.pth` files that are installed beside it.
"""

import hashlib
import importlib.metadata
import importlib.util
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from devkit import SetupError
from devkit.cache import cached

_PYTHON = sys.implementation.cache_tag
_REQUIREMENTS = {
    "peers": (
        "tiktoken",
        "fastokens",
        "gigatoken",
        "splintr-rs",
        "tokenizers>=1",
        "snaptokens",
        "sentencepiece",
    ),
    "tokenizers-0.23": ("tokenizers==0.23.*",),
}


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    """What the library is imported as, and the name of its adapter."""
    distribution: str
    environment: str | None
    """A key of `_REQUIREMENTS`, or None for the environment that runs the benchmark."""
    on_one_core: bool = False

    def import_path(self) -> list[str]:
        """The folders that hold this library and its dependencies, installing a peer if need be."""
        if self.environment is not None:
            return [str(_packages(self.environment))]
        spec = importlib.util.find_spec(self.module)
        if spec is None or spec.origin is None:
            raise SetupError(
                f"{self.name} is not installed for {sys.executable}. "
                "Run `make bench`, or choose only peers with --libraries."
            )
        # An editable install keeps the package outside site-packages.
        return [str(Path(spec.origin).parents[1]), sysconfig.get_path("platlib")]

    def version(self) -> str:
        found = importlib.metadata.distributions(name=self.distribution, path=self.import_path())
        return next((distribution.version for distribution in found), "unknown")

    def build(self) -> str:
        """A short hash of the library's code, which tells two builds of one version apart."""
        files = sorted(Path(self.import_path()[0], self.module).rglob("*"))
        code = (file.read_bytes() for file in files if file.suffix in (".py", ".so"))
        return hashlib.sha256(b"".join(code)).hexdigest()[:8]


OMNITOK = Library("omnitok", "omnitok", "omnitok", None)
TIKTOKEN = Library("tiktoken", "tiktoken", "tiktoken", "peers")
SENTENCEPIECE = Library("sentencepiece", "sentencepiece", "sentencepiece", "peers")
TOKENIZERS_0_23 = Library("tokenizers-0.23", "tokenizers", "tokenizers", "tokenizers-0.23")
LIBRARIES = {
    library.name: library
    for library in (
        OMNITOK,
        TIKTOKEN,
        Library("fastokens", "fastokens", "fastokens", "peers"),
        Library("gigatoken", "gigatoken", "gigatoken", "peers"),
        Library("snaptokens", "snaptokens", "snaptokens", "peers"),
        SENTENCEPIECE,
        Library("splintr", "splintr", "splintr-rs", "peers"),
        Library("tokenizers", "tokenizers", "tokenizers", "peers"),
        TOKENIZERS_0_23,
    )
}

OMNITOK_ON_ONE_CORE = replace(OMNITOK, name="omnitok-one-core", on_one_core=True)
OMNITOK_ENCODING = replace(OMNITOK, name="omnitok-encode")
"""In the offsets suite, the same texts through `encode`."""
SPLINTR_BUNDLED = replace(LIBRARIES["splintr"], name="splintr-bundled")
"""splintr starts sooner from the vocabularies in its wheel, but reads long texts at half speed."""


@cache
def interpreter() -> Path:
    """The Python of an empty virtual environment."""
    name = f"empty-{_PYTHON}"
    python = cached(name, _make_empty_environment) / "bin/python"
    if python.resolve() != Path(sys.executable).resolve():  # made by another installation
        cached(name, _make_empty_environment, refresh=True)
    return python


def upgrade_peers() -> None:
    """Install the peers afresh, at the newest versions that `_REQUIREMENTS` allows."""
    for environment in _REQUIREMENTS:
        _packages(environment, refresh=True)


def _make_empty_environment(folder: Path) -> None:
    venv.create(folder, symlinks=True)


def _packages(environment: str, *, refresh: bool = False) -> Path:
    def install(folder: Path) -> None:
        requirements = _REQUIREMENTS[environment]
        print(f"Installing {', '.join(requirements)}.", file=sys.stderr)
        venv.create(folder, symlinks=True, with_pip=True)
        pip = [str(folder / "bin/python"), "-m", "pip", "--disable-pip-version-check"]
        if subprocess.run([*pip, "install", "--quiet", *requirements]).returncode != 0:
            raise SetupError(f"pip could not install {', '.join(requirements)}.")

    # Another list of packages gets a new folder.
    digest = hashlib.sha256(repr(_REQUIREMENTS[environment]).encode()).hexdigest()[:8]
    folder = cached(f"{environment}-{digest}-{_PYTHON}", install, refresh=refresh)
    return next(folder.glob("lib/python*/site-packages"))
