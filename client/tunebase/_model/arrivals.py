"""What an archive and the server say to each other about times of arrival."""

from typing import Annotated

from msgspec import Meta, Struct

# A result's run id, its seq, and its time of arrival in microseconds.
ArrivedResult = tuple[str, int, int]


class Horizon(Struct):
    """No more results will arrive in this database before this time, in microseconds since 1970."""

    database: str | None = None
    until_us: Annotated[int, Meta(ge=0)] = 0
