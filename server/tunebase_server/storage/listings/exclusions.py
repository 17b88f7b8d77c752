"""Lists exclusions, and counts the results that they cover."""

from collections import Counter, defaultdict
from dataclasses import replace

from sqlalchemy import Connection, exists, func, select

from tunebase_server.storage.db import bulk, pruned
from tunebase_server.storage.db.excluded import Condition, Window, covers, is_excluded, result_time
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import exclusions, exempt_runs, results, runs
from tunebase_server.storage.db.times import from_us
from tunebase_server.storage.listings.items import IS_VISIBLE, Members
from tunebase_server.storage.listings.listing import After
from tunebase_server.storage.listings.paging import ItemPage, read_page

EXCLUSION: Members = {
    "host": exclusions.c.host,
    "run_id": exclusions.c.run_uuid,
    "since": exclusions.c.since_us,
    "before": exclusions.c.before_us,
    "except_runs": exclusions.c.id,  # Replaced by the ids of its exempt runs.
    "reason": exclusions.c.reason,
    "made_at": exclusions.c.made_us,
    "token_name": exclusions.c.token_name,
}


def exclusions_page(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
    """Oldest first. A host's include those of its runs, and a run's include those of its host."""
    query = select(*EXCLUSION.values(), exclusions.c.id).where(*filters.window.on(exclusions.c.made_us))
    for name, column in (("host", exclusions.c.host), ("run", exclusions.c.run_uuid)):
        if name in filters.named:
            of_runs = replace(filters, named={name: filters.named[name]}).of_runs()
            query = query.where(column.in_(filters.named[name]) | exists().where(*of_runs, covers()))
    if after:
        query = query.where(exclusions.c.id > after[0])
    page = read_page(connection, EXCLUSION, query.order_by(exclusions.c.id), limit)
    exempt = defaultdict(list)
    of_page = bulk.among(exempt_runs.c.exclusion_id, [item["except_runs"] for item in page.items])
    for exclusion_id, uuid in connection.execute(exempt_runs.select().where(of_page)):
        exempt[exclusion_id].append(uuid)
    for item in page.items:
        item |= {name: from_us(item[name]) for name in ("since", "before")}
        item["except_runs"] = sorted(exempt[item["except_runs"]])
    return page


def count_results(
    connection: Connection, of_runs: Condition, window: Window, *, only_excluded: bool
) -> tuple[int, int]:
    """How many results of these runs are in the window, raw or pruned, and how many runs have one."""
    query = select(results.c.run_id, func.count()).where(
        results.c.run_id.in_(select(runs.c.id).where(of_runs)), IS_VISIBLE, *window.on(result_time())
    )
    query = query.where(is_excluded()) if only_excluded else query
    by_run = Counter(dict(bulk.stream(connection, query.group_by(results.c.run_id))))
    by_run += pruned.outcomes_in(connection, of_runs, window, only_excluded=only_excluded)
    return by_run.total(), len(by_run)
