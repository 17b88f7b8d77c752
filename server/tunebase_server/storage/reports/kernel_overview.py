"""Kernels by name, and the winners of one revision, for tables that sort by any column."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, cast, exists, func, or_, select

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import RUN_FILE, Condition, Filters, file_contains
from tunebase_server.storage.db.schema import (
    configs,
    environments,
    kernels,
    problems,
    run_problems,
    runs,
    winners,
)
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.items import Item

MOST_KERNELS = 5000
MOST_WINNERS = 3000

_IDS = {"problem_id": winners.c.problem_id, "environment_id": winners.c.environment_id}
_LONG = ("config", "ties")


class KernelTotals(NamedTuple):
    kernel: str
    revisions: int
    environments: int
    shapes: int
    runs: int
    results: int
    failed: int
    last_received_us: int


def kernel_totals(connection: Connection, filters: Filters, words: Sequence[str]) -> list[KernelTotals]:
    """The kernels with every word in their name, path or file, latest first. Up to `MOST_KERNELS` + 1."""
    counted = Counted.of(connection)
    distinct = (kernels.c.id, runs.c.environment_id, run_problems.c.problem_id, run_problems.c.run_id)
    last = func.max(counted.total("last_received_us"))
    query = (
        select(
            kernels.c.name,
            *(func.count(column.distinct()) for column in distinct),
            *(cast(func.sum(counted.total(name)), BigInteger) for name in ("outcomes", "failed")),
            last,
        )
        .where(
            kernels.c.id == run_problems.c.kernel_id,
            runs.c.id == run_problems.c.run_id,
            *map(_is_found_by, words),
            *filters.on_kernel(run_problems.c.kernel_id),
            *filters.on_key(run_problems.c.problem_id),
            *filters.of_runs(),
            *counted.run_problems(),
        )
        .group_by(kernels.c.name)
        .order_by(last.desc(), kernels.c.name)
        .limit(MOST_KERNELS + 1)
    )
    return [KernelTotals._make(row) for row in connection.execute(query)]


def files_of(connection: Connection, names: Sequence[str]) -> dict[str, str]:
    """By kernel name, a file that the kernel was imported from."""
    query = select(kernels.c.name, func.min(RUN_FILE)).where(
        kernels.c.name.in_(names),
        kernels.c.id == run_problems.c.kernel_id,
        runs.c.id == run_problems.c.run_id,
    )
    rows = connection.execute(query.group_by(kernels.c.name)) if names else ()
    return {name: file for name, file in rows if file}


def path_and_source(connection: Connection, kernel_id: int) -> tuple[str | None, str | None]:
    row = connection.execute(select(kernels.c.path, kernels.c.source).filter_by(id=kernel_id)).one()
    return row.path, row.source


def winners_of(connection: Connection, kernel_id: int, filters: Filters) -> list[Item]:
    """As `/v1/best` has them, but without their long members. Up to one more than `MOST_WINNERS`.

    Filters on runs choose the problems that those runs tried. Their winners are still those of all runs.
    """
    of_runs = filters.without("device", "environment").of_runs()
    was_tried = exists().where(
        run_problems.c.problem_id == winners.c.problem_id,
        runs.c.id == run_problems.c.run_id,
        runs.c.environment_id + 0 == winners.c.environment_id,
        *of_runs,
    )
    members = {name: column for name, column in items.BEST.items() if name not in _LONG} | _IDS
    query = (
        select(*members.values())
        .select_from(winners.join(problems).join(kernels).join(environments).join(configs))
        .where(
            problems.c.kernel_id == kernel_id,
            *filters.on_key(winners.c.problem_id),
            *filters.on_environment(winners.c.environment_id),
            *([was_tried] if of_runs else []),
        )
        .order_by(problems.c.id.desc(), winners.c.environment_id)
        .limit(MOST_WINNERS + 1)
    )
    return items.items_of(members, connection.execute(query))


def completed(connection: Connection, chosen: Sequence[Item]) -> list[Item]:
    """Add the config, the ties and the `tuners` to some of the items of `winners_of`."""
    problem_ids = {winner["problem_id"] for winner in chosen}
    members = {name: items.BEST[name] for name in _LONG} | _IDS
    long = select(*members.values()).join_from(winners, configs)
    rows = connection.execute(long.where(bulk.among(winners.c.problem_id, problem_ids)))
    found = {_pair(row): row for row in items.items_of(members, rows)}
    tuning = select(run_problems.c.problem_id, runs.c.environment_id, runs.c.tuner).where(
        runs.c.id == run_problems.c.run_id,
        bulk.among(run_problems.c.problem_id, problem_ids),
        *Counted.of(connection).run_problems(),
    )
    tuners: dict[tuple[int, int], set[Any]] = defaultdict(set)
    for problem_id, environment_id, tuner in connection.execute(tuning.distinct()):
        tuners[problem_id, environment_id].add(tuner)
    return [winner | found[_pair(winner)] | {"tuners": tuners[_pair(winner)]} for winner in chosen]


def _is_found_by(word: str) -> Condition:
    """A word finds a whole kernel, so that its totals are those of the page that the list links to."""
    own, part, run = kernels.alias(), run_problems.alias(), select(runs.c.id).where(file_contains(word))
    imported = select(part.c.kernel_id).where(part.c.run_id.in_(run.correlate(None)))
    searched = own.c.name + " " + func.coalesce(own.c.path, "")
    names = select(own.c.name).where(or_(searched.icontains(word, autoescape=True), own.c.id.in_(imported)))
    return kernels.c.name.in_(names)


def _pair(winner: Item) -> tuple[int, int]:
    return winner["problem_id"], winner["environment_id"]


def of_kernel(name: str) -> Condition:
    """Matches every revision of the kernel. The name is no pattern."""
    return run_problems.c.kernel_id.in_(select(kernels.c.id).filter_by(name=name))
