"""A job's progress bar. It appears on a terminal once the work has proved long."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

DELAY_SECONDS = 0.5


class Bar:
    """Shows how many of the inputs' bytes have been read, and leaves no trace."""

    def __init__(self, label: str, total_bytes: int) -> None:
        self._label, self._total_bytes = label, total_bytes
        self._finished_bytes = 0
        self._due = time.monotonic() + DELAY_SECONDS
        self._progress: Progress | None = None

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._progress is not None:
            self._progress.stop()

    def advance_within_file(self, bytes_read: int) -> None:
        if time.monotonic() >= self._due:
            self.show()
        if self._progress is not None:
            completed = self._finished_bytes + bytes_read
            self._progress.update(self._progress.task_ids[0], completed=completed)

    def finish_file(self, size: int) -> None:
        self._finished_bytes += size
        self.advance_within_file(0)

    def show(self) -> None:
        if self._progress is not None or sys.stderr is None or not sys.stderr.isatty():
            return
        from rich import progress
        from rich.console import Console

        self._progress = progress.Progress(
            self._label,
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._progress.add_task("", total=self._total_bytes)
        self._progress.start()
