"""Which GPUs have reported, and when. It reads a bounded number of counts."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, func, literal_column, select

from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import environments, run_problems, runs
from tunebase_server.storage.db.times import from_us

MOST_COUNTS = 60_000
_MOST_PERIODS = 100
_PERIODS_S = {
    "minute": 60,
    "10 minutes": 600,
    "hour": 3600,
    "6 hours": 21_600,
    "day": 86_400,
    "week": 604_800,
}


class GpuActivity(msgspec.Struct):
    host: str | None
    device: str | None
    uuid: str | None
    driver: str | None
    last_report: datetime | None
    runs: int = 0
    results: int = 0
    failed: int = 0

    @property
    def failure_share(self) -> float | None:
        return self.failed / self.results if self.results else None


class Period(NamedTuple):
    start_us: int
    ok: int
    failed: int


class FleetActivity(NamedTuple):
    gpus: list[GpuActivity]
    periods: list[Period]
    period: str
    period_s: int
    truncated: bool


def fleet(connection: Connection, filters: Filters) -> FleetActivity:
    counted = Counted.of(connection)
    matching = filters.of_run_problems() + counted.run_problems()
    newest_first = select(run_problems.c.run_id).where(*matching).order_by(run_problems.c.run_id.desc())
    oldest = connection.scalar(newest_first.offset(MOST_COUNTS).limit(1))
    if oldest is not None:
        matching.append(run_problems.c.run_id >= oldest)
    gpus, span_s = _gpus(connection, matching, counted)
    period = next((name for name, each in _PERIODS_S.items() if span_s <= each * _MOST_PERIODS), "week")
    periods = list(_periods(connection, matching, counted, _PERIODS_S[period] * 10**6))
    return FleetActivity(gpus, periods, period, _PERIODS_S[period], oldest is not None)


def _gpus(
    connection: Connection, matching: list[Condition], counted: Counted
) -> tuple[list[GpuActivity], float]:
    """The GPUs, and the seconds from the first report to the last."""
    received = counted.total("last_received_us")
    who = (runs.c.host, environments.c.device, runs.c.device)
    counts = (func.count(runs.c.id.distinct()), *(func.sum(counted.total(n)) for n in ("outcomes", "failed")))
    query = select(*who, func.min(received), func.max(received), *counts)
    query = query.where(environments.c.id == runs.c.environment_id, *matching).group_by(*who)
    rows = connection.execute(query.order_by(func.max(received).desc())).all()
    gpus: dict[tuple[str | None, ...], GpuActivity] = {}
    for host, device, described, _, last_us, run_count, results, failed in rows:
        facts = msgspec.json.decode(described) if described else {}
        latest = GpuActivity(host, device, facts.get("uuid"), facts.get("driver"), from_us(last_us))
        gpu = gpus.setdefault((host, device, latest.uuid), latest)
        gpu.runs += run_count
        gpu.results += int(results)
        gpu.failed += int(failed)
    return list(gpus.values()), (rows[0][4] - min(row[3] for row in rows)) / 10**6 if rows else 0


def _periods(
    connection: Connection, matching: list[Condition], counted: Counted, period_us: int
) -> Iterable[Period]:
    parts = select(*(counted.total(name).label(name) for name in ("last_received_us", "ok", "failed")))
    received, *counts = parts.where(*matching).subquery().c
    start = received - received % literal_column(f"{period_us:d}")
    query = select(start, *map(func.sum, counts))
    return (Period(*map(int, row)) for row in connection.execute(query.group_by(start).order_by(start)))
