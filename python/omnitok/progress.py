"""A progress bar, which appears only on a terminal and only once the work has proved long."""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from rich.progress import Progress

DELAY_SECONDS = 0.5


class Bar:
    """Shows how much of the inputs has been read, and leaves no trace."""

    def __init__(self, label: str, find_total_bytes: Callable[[], int | None]) -> None:
        self._label, self._find_total_bytes = label, find_total_bytes
        self._finished_bytes = self._completed = 0
        self._is_wanted = sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + DELAY_SECONDS
        self._progress: Progress | None = None

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._progress is not None:
            self._progress.stop()

    def update(self, bytes_read: int) -> None:
        """Record how many bytes were read since the last `finish_file`, or since the start."""
        self._completed = self._finished_bytes + bytes_read
        if self._progress is not None:
            self._progress.update(self._progress.task_ids[0], completed=self._completed)
        elif self._is_wanted and time.monotonic() >= self._due:
            self.show()

    def finish_file(self, size: int) -> None:
        self._finished_bytes += size
        self.update(0)

    def show(self) -> None:
        """Appear now, without the delay."""
        if self._progress is not None or not self._is_wanted:
            return
        try:
            from rich import progress
            from rich.console import Console
        except ImportError:
            self._is_wanted = False
            return

        self._progress = progress.Progress(
            self._label,
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._progress.add_task("", total=self._find_total_bytes(), completed=self._completed)
        self._progress.start()
