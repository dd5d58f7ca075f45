"""Hooks that PyInstaller finds by an entry point, so that a frozen program needs no flag."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
