"""How many results each GPU model has had lately, and how many failed. It reads counts, and no result."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.schema import environments, run_problems, runs

_MOST_COUNTS = 60_000


class RecentResults(NamedTuple):
    device: str | None
    results: int
    failed: int


def recent_results(connection: Connection, since_us: int) -> tuple[list[RecentResults], bool]:
    """The counts of searches whose last result came since then, and whether older runs went unread."""
    newest_first = select(run_problems.c.run_id).order_by(run_problems.c.run_id.desc())
    oldest = connection.scalar(newest_first.offset(_MOST_COUNTS).limit(1))
    counted = Counted.of(connection)
    sums = [func.sum(counted.total(name)) for name in ("outcomes", "failed")]
    query = select(environments.c.device, *sums).where(
        run_problems.c.run_id >= (oldest or 0),
        run_problems.c.last_received_us >= since_us,
        runs.c.id == run_problems.c.run_id,
        environments.c.id == runs.c.environment_id,
    )
    rows = connection.execute(query.group_by(environments.c.device))
    return [
        RecentResults(device, int(every), int(failed)) for device, every, failed in rows
    ], oldest is not None
