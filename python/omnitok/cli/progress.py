"""A progress bar, which appears only on a terminal and only once the work has proved long."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rich.progress import Progress

    from omnitok.cli.reading import Inputs

_DELAY_SECONDS = 0.5


class Bar:
    """Shows how much of the inputs has been read, and leaves no trace."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._is_wanted = sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + _DELAY_SECONDS
        self._progress: Progress | None = None

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._progress is not None:
            self._progress.stop()

    def update(self) -> None:
        if self._progress is not None:
            self._progress.update(self._progress.task_ids[0], completed=self._inputs.bytes_read)
        elif self._is_wanted and time.monotonic() > self._due:
            self._start()

    def _start(self) -> None:
        try:
            from rich import progress
            from rich.console import Console
        except ImportError:
            self._is_wanted = False
            return

        self._progress = progress.Progress(
            "Counting",
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        total = _byte_count(self._inputs.paths)
        self._progress.add_task("", total=total, completed=self._inputs.bytes_read)
        self._progress.start()


def _byte_count(paths: list[str]) -> int | None:
    """None where a pipe leaves it unknown."""
    try:
        return None if "-" in paths else sum(map(os.path.getsize, paths)) or None
    except OSError:
        return None
