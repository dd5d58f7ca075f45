"""One call on another thread. `concurrent.futures` does this too, but is slow to import."""

import threading
from collections.abc import Callable


class Background:
    """Starts `work` at once."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._result: object = None
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[work])
        self._thread.start()

    def wait(self) -> object:
        """Wait for the work to end, and return its result or raise its error."""
        self._thread.join()
        if self._error is not None:
            raise self._error
        return self._result

    def _run(self, work: Callable[[], object]) -> None:
        try:
            self._result = work()
        except BaseException as error:
            self._error = error
