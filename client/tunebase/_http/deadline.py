"""A time limit on a whole request. A socket's timeout bounds neither a name look-up nor a slow answer."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def call_within(seconds: float, call: Callable[[], T]) -> T:
    """Return or raise what `call` does, or raise TimeoutError. A late call is left on a daemon thread."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, name="tunebase-request", daemon=True).start()
    return answer.result(seconds)
