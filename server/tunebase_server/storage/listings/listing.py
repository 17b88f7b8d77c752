"""Pages of winners, runs and kernels. Each starts after a sort key, so the last costs what the first does."""

from functools import partial

from sqlalchemy import (
    Connection,
    Table,
    and_,
    case,
    exists,
    false,
    func,
    literal,
    literal_column,
    or_,
    select,
    tuple_,
)

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import RUN_TIME, Counted, by_exclusions
from tunebase_server.storage.db.filters import Condition, Filters
from tunebase_server.storage.db.schema import (
    configs,
    environments,
    kernels,
    problems,
    pruned_results,
    results,
    rulings,
    run_problems,
    runs,
)
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.paging import ItemPage, read_page

After = tuple[int, ...] | None

_RUN_IDS = bulk.ListLookup(select(runs.c.id), runs.c.uuid)


def page_by_problem(
    table: Table,
    members: items.Members,
    connection: Connection,
    filters: Filters,
    after: After,
    limit: int,
    *more: Condition,
) -> ItemPage:
    order = tuple(table.primary_key)
    query = (
        select(*members.values(), *order)
        .select_from(table.join(problems).join(kernels).join(environments).join(configs))
        .where(
            *filters.on_problem(table.c.problem_id),
            *filters.on_environment(table.c.environment_id),
            *filters.of_configs(),
            *more,
        )
    )
    if after:
        query = query.where(tuple_(*order) > tuple_(*map(literal, after)))
    return read_page(connection, members, query.order_by(*order), limit)


rulings_page = partial(page_by_problem, rulings, items.RULING)


def with_a_result_in_window(filters: Filters, counted: Counted | None = None) -> list[Condition]:
    """On `run_problems`. With `counted`, an excluded result is not enough."""
    if not (in_window := filters.in_window()):
        return []

    def has(table: Table, *conditions: Condition) -> Condition:
        of_part = table.c.problem_id == run_problems.c.problem_id, table.c.run_id == run_problems.c.run_id
        return exists().where(*of_part, *conditions).correlate_except(table).is_(True)

    packed = filters.window.meets(pruned_results)
    # Each end of a span is the time of a result.
    has_an_end = or_(*(and_(*filters.window.on(end)) for end in run_problems.c["earliest_us", "latest_us"]))
    has_one = case((has_an_end, True), else_=has(results, *in_window) | has(pruned_results, *packed))
    if counted and counted.has_exclusions:
        is_left = pruned_results.c.last_counted_us.is_not(None)
        has_one_left = has(results, *in_window, *counted.results()) | has(pruned_results, *packed, is_left)
        has_one = by_exclusions(has_one, false(), has_one_left)
    return [*filters.window.meets(run_problems), has_one]


def pruned_count(connection: Connection, filters: Filters) -> int:
    """How many results were pruned from the searches that match. Filters on single results play no part."""
    of_records = [*filters.on_problem(pruned_results.c.problem_id), *filters.window.meets(pruned_results)]
    query = select(func.sum(runs.c.pruned))
    if of_records:
        query = select(func.sum(pruned_results.c.outcomes)).where(pruned_results.c.run_id == runs.c.id)
    return int(connection.scalar(query.where(*of_records, *filters.of_runs())) or 0)


def runs_page(
    connection: Connection, filters: Filters, after: After, limit: int, members: items.Members = items.RUN
) -> ItemPage:
    """Newest first."""
    excluded_results = items.RUN["excluded_results"]
    if "excluded_results" in members and not Counted.of(connection).has_exclusions:
        members = members | {"excluded_results": literal_column("0")}
    query = select(*members.values(), runs.c.id).join_from(runs, environments).where(*filters.of_runs())
    table = run_problems.alias()
    if on_problem := filters.on_problem(table.c.problem_id):
        query = query.where(runs.c.id.in_(select(table.c.run_id).where(*on_problem)))
    if in_window := with_a_result_in_window(filters):
        of_run = run_problems.c.run_id == runs.c.id, *filters.on_problem(run_problems.c.problem_id + 0)
        has_one = exists().where(*of_run, *in_window).correlate_except(run_problems).is_(True)
        lacks_results = ~exists().where(table.c.run_id == runs.c.id)
        query = query.where(has_one | and_(lacks_results, *filters.window.on(RUN_TIME)))
    if filters.excluded is not None:
        query = query.where(excluded_results > 0 if filters.excluded else excluded_results == 0)
    if after:
        query = query.where(runs.c.id < after[0])
    return read_page(connection, members, query.order_by(runs.c.id.desc()), limit)


def run_facts_page(connection: Connection, uuids: list[str], after: After) -> ItemPage:
    """The facts of those of the runs that are stored."""
    members = {name: items.RUN[name] for name in ("run_id", "facts")}
    ids = [row[0] for row in _RUN_IDS.rows(connection, uuids) if not after or row[0] > after[0]]
    query = select(*members.values(), runs.c.id).where(bulk.among(runs.c.id, ids)).order_by(runs.c.id)
    return read_page(connection, members, query, len(ids))


def kernels_page(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
    """The kernel revisions that have results. Sources are long, so they come only when a kernel is named."""
    is_named = "kernel" in filters.named or "kernel_hash" in filters.named
    members = items.KERNEL_WITH_SOURCE if is_named else items.KERNEL
    has_results = exists().where(items.OF_KERNEL, *filters.on_key(run_problems.c.problem_id))
    has_results = has_results.where(*with_a_result_in_window(filters))
    if of_runs := filters.of_runs():
        has_results = has_results.where(run_problems.c.run_id.in_(select(runs.c.id).where(*of_runs)))
    query = select(*members.values(), kernels.c.id).where(has_results, *filters.on_kernel(kernels.c.id))
    if after:
        query = query.where(kernels.c.id > after[0])
    return read_page(connection, members, query.order_by(kernels.c.id), limit)
