"""Stores the hooks' reports of searches, and estimates the time that each one saved.

A job that takes a winner cannot know how long its search would have been. The jobs that did search know.
"""

from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from tunebase._model.identity import device_identity, environment_device
from tunebase._model.searches import Outcome, SearchReport
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.identities import (
    json_text,
    kernel_digest,
    problem_digest,
    read_key,
    read_specialization,
)
from tunebase_server.storage.db.old_reports import FULL_SEARCHES_USED
from tunebase_server.storage.db.schema import environments, problems, results, run_problems, runs, searches
from tunebase_server.storage.db.times import now_us, to_us

_NEWEST_RUNS = 200
_STORED = bulk.ListLookup(select(*searches.c["uuid", "configs", "spent_s", "saved_s"]), searches.c.uuid)
# Reports may come twice and in any order. The later one has timed more.
_KEEP_THE_LATER = (
    "(uuid) DO UPDATE SET configs = excluded.configs, spent_s = excluded.spent_s, "
    "saved_s = excluded.saved_s, full_s = excluded.full_s WHERE excluded.configs > searches.configs"
)

Row = dict[str, Any]


class StoredSearch(NamedTuple):
    """What a report added to what was known of its search."""

    outcome: Outcome
    is_new: bool
    spent_s: float
    saved_s: float


def store_searches(database: Database, reports: Sequence[SearchReport]) -> list[StoredSearch]:
    latest = {str(report.id): report for report in sorted(reports, key=lambda report: report.configs)}
    with database.reading() as connection:
        stored = {row[0]: row[1:] for row in _STORED.rows(connection, latest)}
        news = [each for uuid, each in latest.items() if uuid not in stored or each.configs > stored[uuid][0]]
        # In one order for all requests, so that none deadlock.
        news.sort(key=lambda report: (to_us(report.reported_at), report.id))
        rows = list(map(_row, news))
        for row in rows:
            row["saved_s"] = _saved_s(connection, row, rows)
    if rows:
        with database.writing() as connection:
            columns = {name: [row[name] for row in rows] for name in rows[0]}
            bulk.insert(connection, searches, columns, _KEEP_THE_LATER)
    added = []
    for row in rows:
        _, *before = stored.get(row["uuid"], (0, 0, 0))
        seconds = zip((row["spent_s"], row["saved_s"]), before, strict=True)
        more = (max(0, (new or 0) - (old or 0)) for new, old in seconds)
        added.append(StoredSearch(row["outcome"], row["uuid"] not in stored, *more))
    return added


def _row(report: SearchReport) -> Row:
    key = read_key(msgspec.json.encode(report.key))
    specialization = read_specialization(msgspec.json.encode(report.specialization))
    gpu = report.device
    device = environment_device((gpu.name or "").strip(), gpu.arch) if gpu else ""
    is_full = report.configs > 0 and not _is_shortened(report.outcome, report.detail)
    plain = "model host tuner kernel kernel_hash outcome detail reason latency_ms configs spent_s"
    objects = {name: getattr(report, name) for name in ("tags", "versions", "config")}
    return {
        "uuid": str(report.id),
        # A host's clock may be ahead.
        "reported_us": min(to_us(report.reported_at) or 0, now_us()),
        "run_group": report.group,
        "device": device or None,
        "device_identity": device_identity(device) or None,
        "key": key.text,
        "specialization": specialization and specialization.text,
        "problem_digest": problem_digest(
            kernel_digest(report.kernel, report.kernel_hash or None), key, specialization
        ),
        "full_s": report.spent_s if is_full else None,
        **{name: getattr(report, name) for name in plain.split()},
        **{name: None if value is None else json_text(value) for name, value in objects.items()},
    }


def _is_shortened(outcome: str, detail: str | None) -> bool:
    return outcome in ("reused", "predicted") or detail == "extended"


def _saved_s(connection: Connection, row: Row, batch: list[Row]) -> float | None:
    if not _is_shortened(row["outcome"], row["detail"]):
        return 0.0
    if row["spent_s"] is None or row["device_identity"] is None:
        return None
    full_s = _full_search_s(connection, row, batch, "problem_digest")
    if full_s is None and row["outcome"] == "predicted":  # It has no winner, so it was seldom searched.
        full_s = _full_search_s(connection, row, batch, "kernel")
    elif full_s is None:
        full_s = _recorded_search_s(connection, row)
    return None if full_s is None else max(0.0, full_s - float(row["spent_s"]))


def _full_search_s(connection: Connection, row: Row, batch: list[Row], same: str) -> float | None:
    """The median of the newest full searches on this GPU model that have the same problem, or kernel."""
    wanted = {name: row[name] for name in (same, "device_identity")}
    found: list[float] = [
        each["full_s"] for each in batch if each["full_s"] is not None and wanted.items() <= each.items()
    ][::-1]
    query = select(searches.c.full_s).filter_by(**wanted).where(searches.c.full_s.is_not(None))
    found += connection.scalars(query.order_by(searches.c.id.desc()).limit(FULL_SEARCHES_USED))
    return median(found[:FULL_SEARCHES_USED]) if found else None


def _recorded_search_s(connection: Connection, row: Row) -> float | None:
    """For a winner that an older client or an import brought: the length of the tuner's largest search."""
    problem_id = connection.scalar(select(problems.c.id).filter_by(digest=row["problem_digest"]))
    if problem_id is None:
        return None
    parts = select(*run_problems.c["run_id", "outcomes"]).filter_by(problem_id=problem_id)
    newest = parts.order_by(run_problems.c.run_id.desc()).limit(_NEWEST_RUNS).subquery()
    is_alike: list[ColumnElement[bool]] = [
        runs.c.id == newest.c.run_id,
        runs.c.tuner == row["tuner"],
        environments.c.id == runs.c.environment_id,
        environments.c.device_identity == row["device_identity"],
    ]
    largest = select(runs.c.id).where(*is_alike).order_by(newest.c.outcomes.desc(), runs.c.id.desc())
    if (run_id := connection.scalar(largest.limit(1))) is None:
        return None
    last = select(results.c.elapsed_s).filter_by(problem_id=problem_id, run_id=run_id)
    seconds: float | None = connection.scalar(last.order_by(results.c.seq.desc()).limit(1))
    return seconds
