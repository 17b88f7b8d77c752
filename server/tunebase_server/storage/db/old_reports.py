"""Removes old reports of searches, but for those that later savings are measured against."""

from collections.abc import Callable

from sqlalchemy import Connection, func, or_, select

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Condition
from tunebase_server.storage.db.migrate import hold_setup_lock
from tunebase_server.storage.db.schema import searches, secrets

# How many of a problem's newest full searches on a GPU model an estimate reads. A kernel's newest are among
# its problems' newest, so keeping these keeps those too.
FULL_SEARCHES_USED = 5
_A_STEP = 5_000
_MARK = "reports_pruned_before_us"


def count_removable(connection: Connection, before_us: int) -> int:
    return connection.scalar(select(func.count()).where(*_removable(before_us))) or 0


def remove(database: Database, before_us: int, on_reports: Callable[[int], None]) -> int:
    """In small transactions, so that it is safe to stop at any time."""
    total, last_id = 0, -1
    while True:
        query = select(searches.c.id).where(searches.c.id > last_id, *_removable(before_us))
        with database.reading() as connection:
            ids = connection.scalars(query.order_by(searches.c.id).limit(_A_STEP)).all()
        if not ids:
            return total
        with database.writing() as connection:
            if not total:
                hold_setup_lock(connection)
                mark_pruned(connection, max(before_us, pruned_before_us(connection) or before_us))
            count = connection.execute(searches.delete().where(bulk.among(searches.c.id, ids))).rowcount
        total, last_id = total + count, ids[-1]
        on_reports(count)


def pruned_before_us(connection: Connection) -> int | None:
    """The time before which reports may be missing, so that no sum of the rest passes for the whole."""
    mark = connection.scalar(select(secrets.c.value).filter_by(name=_MARK))
    return None if mark is None else int(mark)


def mark_pruned(connection: Connection, before_us: int) -> None:
    connection.execute(secrets.delete().filter_by(name=_MARK))
    connection.execute(secrets.insert().values(name=_MARK, value=str(before_us)))


def _removable(before_us: int) -> list[Condition]:
    newer = searches.alias()
    successors = select(newer.c.id).where(
        newer.c.problem_digest == searches.c.problem_digest,
        newer.c.device_identity == searches.c.device_identity,
        newer.c.full_s.is_not(None),
        newer.c.id > searches.c.id,
    )
    is_superseded = successors.offset(FULL_SEARCHES_USED - 1).limit(1).scalar_subquery().is_not(None)
    is_unused = or_(searches.c.full_s.is_(None), searches.c.device_identity.is_(None), is_superseded)
    return [searches.c.reported_us < before_us, is_unused]
