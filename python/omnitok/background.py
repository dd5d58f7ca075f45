"""One call on another thread. `concurrent.futures` does this too, but is slow to import."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

_Result = TypeVar("_Result")


class Background(Generic[_Result]):
    """Starts `work` at once."""

    def __init__(self, work: Callable[[], _Result]) -> None:
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[work])
        self._thread.start()

    def join(self) -> None:
        """Wait for the work to end, whether or not it succeeds."""
        self._thread.join()

    def wait(self) -> _Result:
        """Wait for the work to end, and return its result or raise its error."""
        self.join()
        if self._error is not None:
            raise self._error
        return self._result

    def _run(self, work: Callable[[], _Result]) -> None:
        try:
            self._result: _Result = work()
        except BaseException as error:
            self._error = error
