"""Unpack Debian packages into a folder, without root and without installing them.

apt uses the machine's sources but keeps its lists in a private folder, so the system's lists may
be empty or stale, and stay as they are.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from devkit import SetupError


class Package(NamedTuple):
    """A package as Debian 12 has it. `renamed` matches its name in other releases."""

    name: str
    version: str
    renamed: str | None = None


def unpack(packages: Iterable[Package], folder: Path) -> Path:
    """Download the packages to `folder`, and return the root of their unpacked files."""
    for program in ("apt-get", "apt-cache", "dpkg-deb"):
        if shutil.which(program) is None:
            raise SetupError(
                f"The benchmark corpus is made of Debian packages, and {program} is not on PATH. "
                "Run `python -m devkit.corpus` on Debian, in a container if you like, and "
                "copy the folders that it names into this checkout's cache."
            )
    apt = _Apt(folder)
    apt.run("apt-get", "update")
    for package in packages:
        apt.download(package)
    root = folder / "root"
    for archive in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", archive, root], check=True)
    return root


class _Apt:
    """apt, with all of its state in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        (self.folder / "lists/partial").mkdir(parents=True)
        (self.folder / "cache/archives/partial").mkdir(parents=True)
        (self.folder / "apt.conf").write_text(
            f'Dir::State::Lists "{self.folder}/lists";\n'
            f'Dir::Cache "{self.folder}/cache";\n'
            'Dir::State::Status "/dev/null";\n'
            # The machine's hooks would refresh system-wide caches.
            "#clear APT::Update::Pre-Invoke;\n"
            "#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )

    def run(self, program: str, *arguments: str) -> str:
        command = [program, "-q", "-c", "apt.conf", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise SetupError(f"`{program} {' '.join(arguments)}` failed:\n{done.stderr}")
        return done.stdout

    def download(self, package: Package) -> None:
        """Download the pinned version or, once the archive has dropped it, the current one."""
        try:
            self.run("apt-get", "download", f"{package.name}={package.version}")
        except SetupError:
            name = self._current_name(package)
            self.run("apt-get", "download", name)
            print(f"No {package.name} {package.version}: took the current {name}.", file=sys.stderr)

    def _current_name(self, package: Package) -> str:
        if package.renamed is None:
            return package.name
        found = self.run("apt-cache", "search", "--names-only", package.renamed)
        names = [line.split()[0] for line in found.splitlines()]
        return package.name if package.name in names else max(names, default=package.name)
