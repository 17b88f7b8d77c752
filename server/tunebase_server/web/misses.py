"""Says which filter of a page matches nothing, and what is stored that is close to it."""

from sqlalchemy import Connection, exists, select

from tunebase._display.close_names import no_such
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.schema import environments, kernels, run_problems, runs

_MOST_NAMES_READ = 5000
_COLUMNS = {
    "device": environments.c.device,
    "environment": environments.c.label,
    "group": runs.c.run_group,
} | {name: runs.c[name] for name in ("host", "tuner", "algorithm", "model")}


def misses(connection: Connection, filters: Filters) -> list[str]:
    """A line for each filter that matches nothing of the kernel."""
    of_kernel = []
    if wanted := filters.named.get("kernel", ()):
        naming = Filters({"kernel": wanted}).on_kernel(run_problems.c.kernel_id)
        having = select(run_problems.c.run_id).where(*naming)
        if connection.scalar(having.limit(1)) is None:
            names = select(kernels.c.name).where(exists().where(run_problems.c.kernel_id == kernels.c.id))
            return [
                no_such("kernel", wanted[0], connection.scalars(names.distinct().limit(_MOST_NAMES_READ)))
            ]
        of_kernel = [runs.c.id.in_(having)]
    lines = []
    for name, column in _COLUMNS.items():
        if values := filters.named.get(name):
            stored = select(column).select_from(runs.join(environments)).where(*of_kernel)
            if connection.execute(stored.where(*Filters({name: values}).of_runs()).limit(1)).first() is None:
                found = connection.scalars(stored.distinct().limit(_MOST_NAMES_READ))
                lines.append(no_such(name, values[0], found, wanted))
    return lines
