"""What to do after a failed request: how long to wait, when to give up, and what to send again."""

import random
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from tunebase._http.connection import RequestError, UnreachableError

_FIRST_DELAY_S = 0.25
_LONGEST_RETRY_AFTER_S = 3600
LONGEST_BACKOFF_S = 30

T = TypeVar("T")

# The job's own random stream stays untouched, and ranks that share a seed still spread out.
_jitter = random.SystemRandom().uniform


class RetryDelay(NamedTuple):
    """`required_s` is the part of `total_s` that the server asked for with Retry-After."""

    total_s: float
    required_s: float


def retry_delay(failures: int, error: Exception, longest_backoff_s: float = LONGEST_BACKOFF_S) -> RetryDelay:
    """The wait after this many failures in a row. Jitter keeps a fleet from returning all at once."""
    ceiling = min(_FIRST_DELAY_S * 2 ** min(failures - 1, 16), longest_backoff_s)
    asked = error.retry_after_s if isinstance(error, RequestError) else None
    required = min(asked or 0, _LONGEST_RETRY_AFTER_S) * _jitter(1, 1.25)
    return RetryDelay(max(_jitter(ceiling / 2, ceiling), required), required)


class Retrier:
    """Repeats a request that fails transiently, for up to `timeout_s`.

    A server that was never reached more likely has a wrong URL than a restart, so it gets `first_contact_s`.
    """

    def __init__(
        self, timeout_s: float, *, first_contact_s: float = 0, longest_backoff_s: float = LONGEST_BACKOFF_S
    ) -> None:
        self._timeout_s = timeout_s
        self._limit_s = first_contact_s
        self._longest_backoff_s = longest_backoff_s

    def call(self, request: Callable[[], T]) -> T:
        start, failures = time.monotonic(), 0
        while True:
            try:
                answer = request()
            except RequestError as error:
                if not isinstance(error, UnreachableError):
                    self._limit_s = self._timeout_s
                failures += 1
                wait_s = retry_delay(failures, error, self._longest_backoff_s).total_s
                if not error.is_transient or time.monotonic() + wait_s - start > self._limit_s:
                    raise
                time.sleep(wait_s)
            else:
                self._limit_s = self._timeout_s
                return answer


def split_refused(results: list[T], error: RequestError) -> tuple[dict[int, str], list[list[T]]]:
    """Why the server refused single results, by index, and the batches to send again without those.

    A refusal that gives no reasons halves the batch. With no batch to send again, it is refused as a whole.
    """
    reasons = {
        fault.index: f"{fault.member}: {fault.message}" if fault.member else fault.message
        for fault in error.faults
        if fault.index is not None and 0 <= fault.index < len(results)
    }
    if reasons:
        return reasons, [[result for index, result in enumerate(results) if index not in reasons]]
    half = len(results) // 2
    return {}, [results[:half], results[half:]] if half and not error.faults else []
