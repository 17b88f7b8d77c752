"""Times as they are stored: microseconds since 1970, in UTC."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
# The views round times this late, and a later one would land in the year 10000 and fail whole queries.
_LATEST = (datetime.max.replace(microsecond=0, tzinfo=UTC) - _EPOCH) // _MICROSECOND


def now_us() -> int:
    return time.time_ns() // 1000


def to_us(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    microseconds = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    if not _EARLIEST <= microseconds <= _LATEST:
        raise ValueError("this time falls outside 0001-01-01T00:00:00Z to 9999-12-31T23:59:59Z")
    return microseconds


def from_us(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + microseconds * _MICROSECOND
