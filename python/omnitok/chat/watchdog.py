"""Stops Python code that has had its share of the processor, wherever it is.

A check at each step of a template misses the time inside a step, such as a slow filter. So a second
thread watches the clock, and raises an exception in the first. A signal could do that only in the
main thread, and a trace function would make every rendering several times slower.
"""

import _thread
import ctypes
import functools
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_LEAST_WAIT_SECONDS = 0.01


class _Stop(BaseException):
    """Not an `Exception`, which Jinja catches in places."""


class OutOfTimeError(Exception):
    """The work was stopped."""


def run_within(seconds: float, work: Callable[[], T]) -> T:
    """What `work` returns, unless it takes more than so many seconds of this thread's CPU time."""
    clock, thread = _clock_of_this_thread(), ctypes.c_ulong(_thread.get_ident())
    deadline = clock() + seconds
    running, stopping = _thread.allocate_lock(), _thread.allocate_lock()

    def watch() -> None:
        wait = seconds
        while not running.acquire(timeout=max(wait, _LEAST_WAIT_SECONDS)):
            with stopping:
                if not running.locked():
                    return
                if (wait := deadline - clock()) <= 0:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Stop))
                    return

    running.acquire()
    try:
        try:
            _thread.start_new_thread(watch, ())
            return work()
        finally:
            with stopping:
                running.release()
            # If the work ended just as it was stopped, the exception must still arrive in here.
            _let_exception_arrive()
    except _Stop:
        raise OutOfTimeError from None


def _let_exception_arrive() -> None:
    """Python looks for one as it enters a function."""


def _clock_of_this_thread() -> Callable[[], float]:
    if hasattr(time, "pthread_getcpuclockid"):
        return functools.partial(
            time.clock_gettime, time.pthread_getcpuclockid(_thread.get_ident())
        )
    return time.process_time  # On macOS and Windows, other threads' time counts too.
