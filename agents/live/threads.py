"""Threads beside those that serve."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

PAUSE_SECONDS, MOST_PAUSED = 0.001, 0.75  # the latter is a share of the time, so that it ends under any load


def in_thread[Result](action: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Unlike an executor's, this thread does not keep the program from ending."""

    def run() -> None:
        try:
            future.set_result(action(*arguments))
        except Exception as error:
            future.set_exception(error)

    future = Future[Result]()
    threading.Thread(target=run, name="mocrb upkeep", daemon=True).start()
    return future


@contextmanager
def giving_way(is_serving: Callable[[], bool]) -> Iterator[None]:
    """This thread pauses at its next function call whenever another is serving.

    A call lets go of the interpreter's lock dozens of times, and each time a busy thread would keep it for 5 ms.
    """
    start, paused = time.monotonic(), 0.0

    def pause(*_: Any) -> None:
        nonlocal paused
        while is_serving() and paused < MOST_PAUSED * ((now := time.monotonic()) - start):
            time.sleep(PAUSE_SECONDS)
            paused += time.monotonic() - now

    sys.setprofile(pause)
    try:
        yield
    finally:
        sys.setprofile(None)
