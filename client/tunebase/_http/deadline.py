"""Limits on how long a job waits for a server."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

# How long a job that is ending waits for its results to be uploaded.
CLOSING_WAIT_S = 30
# That wait ends early once a server has taken nothing for this long.
CLOSING_PATIENCE_S = 5

T = TypeVar("T")


def call_within(seconds: float, call: Callable[[], T]) -> T:
    """Return or raise what `call` does, or raise TimeoutError. A late call is left on a daemon thread.

    A socket's timeout bounds neither a name look-up nor an answer that trickles in.
    """
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, name="tunebase-request", daemon=True).start()
    return answer.result(seconds)
