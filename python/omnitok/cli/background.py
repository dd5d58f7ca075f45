"""One call on another thread. `concurrent.futures` does this too, but is slow to import."""

import threading
from collections.abc import Callable


class Background:
    """Starts `work` at once."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[work])
        self._thread.start()

    def wait(self) -> None:
        """Wait for the work to end, and raise what it raised."""
        self._thread.join()
        if self._error is not None:
            raise self._error

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._error = error
