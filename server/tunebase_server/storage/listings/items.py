"""The members of the items that the routes list, and the columns that they come from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    FromClause,
    ScalarSelect,
    case,
    cast,
    exists,
    false,
    func,
    or_,
    select,
)
from sqlalchemy import literal_column as sql

from tunebase_server.storage.db.excluded import Counted, has_exclusion, is_excluded
from tunebase_server.storage.db.filters import KERNEL_COLUMNS
from tunebase_server.storage.db.schema import (
    configs,
    environments,
    kernels,
    problems,
    results,
    rulings,
    run_problems,
    runs,
    winners,
)
from tunebase_server.storage.db.times import from_us

Item = dict[str, Any]
Members = dict[str, ColumnElement[Any]]

OBJECT_MEMBERS = frozenset(
    {"key", "config", "facts", "gpu", "versions", "timing", "tags", "search_space", "ties", "specialization"}
)


def items_of(members: Members, rows: Iterable[Sequence[Any]]) -> list[Item]:
    """Name the values of rows. Objects stay JSON text, to be written out as they were given."""
    readers: dict[str, Callable[[Any], Any]] = dict.fromkeys(OBJECT_MEMBERS & members.keys(), msgspec.Raw)
    readers |= {name: from_us for name in members if name.endswith("_at")}
    items = [dict(zip(members, row, strict=False)) for row in rows]
    for name, read in readers.items():
        for item in items:
            if item[name] is not None:
                item[name] = read(item[name])
    return items


def _named(table: FromClause, names: str) -> Members:
    return {name: table.c[name] for name in names.split()}


def _total(column: ColumnElement[int], condition: ColumnElement[bool]) -> ScalarSelect[int]:
    return select(cast(func.coalesce(func.sum(column), 0), BigInteger)).where(condition).scalar_subquery()


_later = results.alias("later")
_has_no_outcome = ~exists().where(
    _later.c.problem_id == results.c.problem_id,
    _later.c.run_id == results.c.run_id,
    _later.c.seq > results.c.seq,
    _later.c.config_id == results.c.config_id,
    _later.c.status != sql("'unfinished'"),
)
IS_VISIBLE = or_(results.c.status != sql("'unfinished'"), _has_no_outcome)

_ENVIRONMENT: Members = {"device": environments.c.device, "environment": environments.c.label}
_CONFIG: Members = {"config": configs.c.config, "config_hash": configs.c.digest}


def result_members(source: FromClause, has_exclusions: bool = True) -> Members:
    return {
        "run_id": runs.c.uuid,
        "seq": source.c.seq,
        "host": runs.c.host,
        **_ENVIRONMENT,
        **_named(runs, "tuner model"),
        **KERNEL_COLUMNS,
        "kernel_path": kernels.c.path,
        "key": problems.c.key,
        **_CONFIG,
        **_named(source, "status latency_ms spread_ms samples stage checked baseline error source_status"),
        **_named(source, "compile_s registers spills shared_bytes generation elapsed_s"),
        "measured_at": source.c.measured_us,
        "received_at": source.c.received_us,
        "facts": source.c.facts,
        "specialization": problems.c.specialization,
        "algorithm": runs.c.algorithm,
        "excluded": is_excluded(source) if has_exclusions else false(),
    }


def result_tables(source: FromClause) -> FromClause:
    """The join that `result_members` reads from."""
    return (
        source.join(runs, runs.c.id == source.c.run_id)
        .join(environments)
        .join(problems, problems.c.id == source.c.problem_id)
        .join(kernels)
        .join(configs, configs.c.id == source.c.config_id)
    )


RESULT = result_members(results)

_pinned = configs.alias("pinned_config")
_overridden_pin = select(_pinned.c.digest).where(
    rulings.c.problem_id == winners.c.problem_id,
    rulings.c.environment_id == winners.c.environment_id,
    rulings.c.overridden_by.is_not(None),
    _pinned.c.id == rulings.c.config_id,
)

BEST: Members = {
    **KERNEL_COLUMNS,
    "key": problems.c.key,
    **_ENVIRONMENT,
    **_named(environments, "versions timing"),
    **_CONFIG,
    **_named(winners, "latency_ms spread_ms baseline_ms samples runs hosts configs checked confirmed"),
    **_named(winners, "pinned speedup ties"),
    "specialization": problems.c.specialization,
    "overridden_pin": _overridden_pin.limit(1).scalar_subquery(),
}

RULING: Members = {
    **KERNEL_COLUMNS,
    "key": problems.c.key,
    **_ENVIRONMENT,
    **_CONFIG,
    **_named(rulings, "ruling reason overridden_by"),
    "made_at": rulings.c.made_us,
    "specialization": problems.c.specialization,
    "token_name": rulings.c.token_name,
}

_of_run = run_problems.c.run_id == runs.c.id
_kernel_name = kernels.c.name
_with_kernel = (_of_run, kernels.c.id == run_problems.c.kernel_id)
_is_one_name = func.min(_kernel_name) == func.max(_kernel_name)
# A query of its own that the index of failures covers, or SQLite would read every result of the run.
_started = results.alias("started")
_started_seqs = (
    select(_started.c.seq)
    .where(_started.c.run_id == runs.c.id)
    .where(_started.c.status == sql("'unfinished'"), _started.c.status != sql("'ok'"))
    .correlate(runs)
)
_unfinished = select(func.count()).where(
    results.c.run_id == runs.c.id, results.c.seq.in_(_started_seqs), _has_no_outcome
)
_excluded_outcomes = run_problems.c.outcomes - Counted(has_exclusions=True).total("outcomes")
_excluded = _total(_excluded_outcomes, _of_run) + _unfinished.where(is_excluded()).scalar_subquery()

RUN: Members = {
    "run_id": runs.c.uuid,
    "host": runs.c.host,
    **_ENVIRONMENT,
    **_named(runs, "tuner algorithm model"),
    "group": runs.c.run_group,
    **_named(runs, "shard origin"),
    "gpu": runs.c.device,
    **_named(runs, "versions timing tags facts search_space"),
    "started_at": runs.c.started_us,
    "finished_at": runs.c.finished_us,
    "last_received_at": func.coalesce(
        select(func.max(run_problems.c.last_received_us)).where(_of_run).scalar_subquery(), runs.c.received_us
    ),
    "results": _total(run_problems.c.outcomes, _of_run) + _unfinished.scalar_subquery(),
    "ok": _total(run_problems.c.ok, _of_run),
    "failed": _total(run_problems.c.failed, _of_run),
    "problems": select(func.count()).where(_of_run).scalar_subquery(),
    "kernels": select(func.count(_kernel_name.distinct())).where(*_with_kernel).scalar_subquery(),
    "kernel": select(case((_is_one_name, func.min(_kernel_name)))).where(*_with_kernel).scalar_subquery(),
    "token_name": runs.c.token_name,
    "excluded_results": case((has_exclusion(runs.c.id), _excluded), else_=0),
    "pruned": func.coalesce(runs.c.pruned, sql("0")),
}

OF_KERNEL = run_problems.c.kernel_id == kernels.c.id

KERNEL: Members = {
    **KERNEL_COLUMNS,
    "kernel_path": kernels.c.path,
    "problems": select(func.count(run_problems.c.problem_id.distinct())).where(OF_KERNEL).scalar_subquery(),
    "runs": select(func.count(run_problems.c.run_id.distinct())).where(OF_KERNEL).scalar_subquery(),
    "ok": _total(run_problems.c.ok, OF_KERNEL),
    "failed": _total(run_problems.c.failed, OF_KERNEL),
    "last_received_at": select(func.max(run_problems.c.last_received_us)).where(OF_KERNEL).scalar_subquery(),
}
KERNEL_WITH_SOURCE: Members = KERNEL | {"kernel_source": kernels.c.source}
