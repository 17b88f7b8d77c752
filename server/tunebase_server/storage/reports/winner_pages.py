"""Pages of winners that have enough evidence, and of rulings with the bans on all shapes."""

from msgspec import Raw
from sqlalchemy import Connection, exists, false, literal, null, or_, select, true

from tunebase_server.storage.db.filters import Filters, device_matches
from tunebase_server.storage.db.schema import configs, environments, kernel_bans, problem_summaries, winners
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import After, page_by_problem, rulings_page
from tunebase_server.storage.listings.paging import ItemPage, read_page
from tunebase_server.storage.winners.deciding import WinnerTerms, decide, stored_configs
from tunebase_server.storage.winners.misses import SAME_PAIR
from tunebase_server.storage.winners.recording import records_of

RULING = items.RULING | {"all_shapes": false()}
_PAIR: items.Members = {"environment_id": winners.c.environment_id, "problem_id": winners.c.problem_id}
_IS_SERVABLE = or_(
    winners.c.pinned,
    ~environments.c.versions.contains('"helion":'),
    exists().where(SAME_PAIR, problem_summaries.c.has_selected),
)
_KERNEL_BAN: items.Members = {
    **dict.fromkeys(items.RULING, null()),
    **{name: kernel_bans.c[name] for name in ("kernel", "kernel_hash", "device", "reason")},
    **{name: items.RULING[name] for name in ("config", "config_hash")},
    "key": literal("{}"),
    "ruling": literal("ban"),
    "made_at": kernel_bans.c.made_us,
    "all_shapes": true(),
}


def best_page(
    connection: Connection, filters: Filters, after: After, limit: int, min_hosts: int, servable: bool
) -> ItemPage:
    """A winner from too few hosts gives way to the best config that has enough. So a page may be short."""
    conditions = [_IS_SERVABLE] if servable else []
    page = page_by_problem(winners, items.BEST | _PAIR, connection, filters, after, limit, *conditions)
    found = {(item.pop("environment_id"), item.pop("problem_id")): item for item in page.items}
    weak = [pair for pair, item in found.items() if max(item["hosts"], 1) < min_hosts and not item["pinned"]]
    if weak:
        for pair, decided in decide(connection, weak, WinnerTerms(min_hosts=min_hosts), refreshed=True):
            if decided.winner and (row := records_of(connection, {pair: decided})[pair].winner):
                config_id = decided.winner.config_id
                found[pair] |= {name: value for name, value in row.items() if name in items.BEST} | {
                    "config": Raw(stored_configs(connection, [config_id])[config_id]),
                    "config_hash": decided.hashes[config_id],
                    "ties": Raw(row["ties"]),
                }
    return ItemPage([i for i in found.values() if i["pinned"] or max(i["hosts"], 1) >= min_hosts], page.next)


def all_rulings_page(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
    """The bans on all shapes come first. Their sort keys start with 0, which is no problem's id."""
    bans = ItemPage([], None)
    if not after or after[0] == 0:
        query = select(*_KERNEL_BAN.values(), literal(0), kernel_bans.c.id, literal(0))
        query = query.join_from(kernel_bans, configs).where(*filters.of_configs())
        if "kernel" in filters.named:
            query = query.where(kernel_bans.c.kernel.in_(filters.named["kernel"]))
        query = query.where(kernel_bans.c.id > (after[1] if after else 0)).order_by(kernel_bans.c.id)
        bans = read_page(connection, _KERNEL_BAN, query, limit)
    listed = [ban for ban in bans.items if _bears_on(ban, filters)]
    if bans.next or len(listed) == limit:
        return ItemPage(listed, bans.next or (1, 0, 0))
    own = rulings_page(connection, filters, after, limit - len(listed))
    return ItemPage(listed + [item | {"all_shapes": False} for item in own.items], own.next)


def _bears_on(ban: items.Item, filters: Filters) -> bool:
    revisions, devices = filters.named.get("kernel_hash"), filters.named.get("device")
    if revisions and ban["kernel_hash"] not in (None, *revisions):
        return False
    own = ban["device"]
    return not (devices and own) or any(
        device_matches(d, own) or device_matches(own, d) for d in devices or ()
    )
