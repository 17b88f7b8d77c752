"""Says what there is, when a request names something that there is not."""

import difflib

from sqlalchemy import Connection, exists, select

from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, kernels, run_problems, runs

_MOST_NAMES_READ = 5_000
_MOST_NAMES_LISTED = 40


def kernel_names(connection: Connection, filters: Filters) -> list[str]:
    has_results = (
        exists()
        .where(run_problems.c.kernel_id == kernels.c.id, runs.c.id == run_problems.c.run_id)
        .where(*filters.of_runs(), *filters.on_problem(run_problems.c.problem_id))
    )
    names = select(kernels.c.name).where(has_results).distinct()
    return sorted(connection.scalars(names.limit(_MOST_NAMES_READ)))


def nothing_matches(connection: Connection, filters: Filters) -> str:
    wanted, run_ids = filters.named.get("kernel", ()), filters.named.get("run")
    if run_ids and connection.scalar(select(runs.c.id).where(runs.c.uuid.in_(run_ids)).limit(1)) is None:
        return f"There is no run {run_ids[0]}. `tunebase runs` lists them."
    of_kernel = Filters(named={"kernel": wanted} if wanted else {})
    having = select(run_problems.c.run_id).where(*of_kernel.on_kernel(run_problems.c.kernel_id))
    labels = select(environments.c.label).join(runs).where(runs.c.id.in_(having)).distinct()
    if found := sorted(connection.scalars(labels.limit(_MOST_NAMES_READ))):
        return f"No results match all the filters. There are some on: {listed(found, '; ')}."
    if wanted:
        return no_such("kernel", wanted[0], kernel_names(connection, Filters()))
    return "There are no results yet."


def no_such(kind: str, name: str, names: list[str]) -> str:
    by_lower_case = {each.lower(): each for each in names}
    close = difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1)
    meant = f" Did you mean {by_lower_case[close[0]]}?" if close else ""
    return f"There is no {kind} {name[:100]!r}.{meant} There are: {listed(names) or 'none'}."


def listed(names: list[str], separator: str = ", ") -> str:
    more = len(names) - _MOST_NAMES_LISTED
    return separator.join(names[:_MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
