"""Lists the searches that hooks have reported."""

from sqlalchemy import Connection, select

from tunebase_server.storage.db.filters import Condition, Filters, is_device
from tunebase_server.storage.db.patterns import is_kernel
from tunebase_server.storage.db.schema import searches
from tunebase_server.storage.listings.items import Members
from tunebase_server.storage.listings.listing import After
from tunebase_server.storage.listings.paging import ItemPage, read_page

_OWN_NAMES = """model tags host tuner device versions kernel kernel_hash key specialization
    outcome detail reason config latency_ms configs spent_s saved_s"""

# The filters of runs that reports can answer too.
REPORT_FILTERS = ("kernel", "kernel_hash", "device", "host", "tuner", "model", "group")

SEARCH: Members = {
    "search_id": searches.c.uuid,
    "reported_at": searches.c.reported_us,
    "group": searches.c.run_group,
    **{name: searches.c[name] for name in _OWN_NAMES.split()},
}


def of_searches(filters: Filters) -> list[Condition]:
    named = filters.named
    equal = [name for name in ("group", "model", "host", "tuner", "kernel_hash", "outcome") if name in named]
    conditions: list[Condition] = [SEARCH[name].in_(named[name]) for name in equal]
    if "kernel" in named:
        conditions.append(is_kernel(named["kernel"], searches.c.kernel))
    if "device" in named:
        conditions.append(is_device(named["device"], searches.c.device_identity))
    return conditions + filters.window.on(searches.c.reported_us)


def searches_page(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
    query = select(*SEARCH.values(), searches.c.id).where(*of_searches(filters))
    if after:
        query = query.where(searches.c.id < after[0])
    return read_page(connection, SEARCH, query.order_by(searches.c.id.desc()), limit)
