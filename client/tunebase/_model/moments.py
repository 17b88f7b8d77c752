"""Times as people give them: a date, a date with a time, or an age such as 7d."""

import re
from datetime import UTC, datetime, timedelta

_AGE = re.compile(r"([0-9]+(?:\.[0-9]+)?)([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
FORMS = "a time such as 2026-03-01 or 2026-03-01T14:00Z, or an age such as 30m, 12h or 7d"


def read_moment(text: str) -> datetime | None:
    """In UTC, which a time with no zone is taken to be in. None if the text is no time."""
    try:
        if age := _AGE.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
