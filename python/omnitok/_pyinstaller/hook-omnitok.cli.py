"""Each subcommand is imported by its name."""

from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("omnitok.cli")
