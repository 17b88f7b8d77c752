"""Pages of winners that have enough evidence, and of rulings with the bans on all shapes."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw
from sqlalchemy import CompoundSelect, Connection, exists, false, literal, null, or_, select, true, union

from tunebase._model.bundle import Winner
from tunebase._model.identity import device_identity, environment_versions
from tunebase._model.lookup import WiderRequest, Winners
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.filters import Condition, Filters, device_matches
from tunebase_server.storage.db.schema import (
    configs,
    environments,
    kernel_bans,
    problem_summaries,
    problems,
    rulings,
    run_problems,
    runs,
    searches,
    winners,
)
from tunebase_server.storage.listings import items
from tunebase_server.storage.listings.listing import (
    After,
    page_by_problem,
    rulings_page,
    with_a_result_in_window,
)
from tunebase_server.storage.listings.paging import ItemPage, read_page
from tunebase_server.storage.winners.deciding import WinnerTerms, decide, stored_configs
from tunebase_server.storage.winners.misses import SAME_PAIR
from tunebase_server.storage.winners.recording import records_of
from tunebase_server.storage.winners.serving import MAY_BE_SWEPT, served

RULING = items.RULING | {"all_shapes": false()}
_PRIVATE: items.Members = {
    "environment_id": winners.c.environment_id,
    "problem_id": winners.c.problem_id,
    "may_be_swept": MAY_BE_SWEPT,
}
_PAGE = 500
_IS_SERVABLE = or_(
    winners.c.pinned,
    ~environments.c.versions.contains('"helion":'),
    exists().where(SAME_PAIR, problem_summaries.c.has_selected),
)
_KERNEL_BAN: items.Members = {
    **dict.fromkeys(items.RULING, null()),
    **{name: kernel_bans.c[name] for name in ("kernel", "kernel_hash", "device", "reason", "token_name")},
    **{name: items.RULING[name] for name in ("config", "config_hash")},
    "key": literal("{}"),
    "ruling": literal("ban"),
    "made_at": kernel_bans.c.made_us,
    "all_shapes": true(),
}


def best_page(
    connection: Connection,
    filters: Filters,
    after: After,
    limit: int,
    min_hosts: int,
    servable: bool,
    *more: Condition,
) -> ItemPage:
    """A winner from too few hosts gives way to the best config that has enough. So a page may be short.

    If `servable`, each is what a job would be given, with the `wider` configs of its launches if it has any.
    """
    conditions = [_IS_SERVABLE, *more] if servable else list(more)
    if models := filters.named.get("model"):
        conditions.append(winners.c.problem_id.in_(_problems_of_models(models)))
    if filters.in_window():
        was_timed_then = exists().where(
            run_problems.c.problem_id == winners.c.problem_id,
            runs.c.id == run_problems.c.run_id,
            runs.c.environment_id + 0 == winners.c.environment_id,
            *with_a_result_in_window(filters, Counted.of(connection)),
        )
        conditions.append(was_timed_then.is_(True))
    page = page_by_problem(winners, items.BEST | _PRIVATE, connection, filters, after, limit, *conditions)
    found = {(item.pop("environment_id"), item.pop("problem_id")): item for item in page.items}
    swept = [pair for pair, item in found.items() if item.pop("may_be_swept")]
    special = dict(served(connection, found, swept, min_hosts)) if servable and found else {}
    changed = {pair: each.decided for pair, each in special.items()}
    weak = [pair for pair, item in found.items() if not (_is_proven(item, min_hosts) or pair in special)]
    if weak:
        changed.update(decide(connection, weak, WinnerTerms(min_hosts=min_hosts), refreshed=True))
    for pair, decided in changed.items():
        if not (decided.winner and (row := records_of(connection, {pair: decided})[pair].winner)):
            del found[pair]
            continue
        config_id, wider = decided.winner.config_id, special[pair].wider if pair in special else {}
        texts = stored_configs(connection, [config_id, *wider.values()])
        found[pair] |= {name: value for name, value in row.items() if name in items.BEST} | {
            "config": Raw(texts[config_id]),
            "config_hash": decided.hashes[config_id],
            "ties": Raw(row["ties"]),
        }
        if wider:
            found[pair]["wider"] = {launch: Raw(texts[each]) for launch, each in wider.items()}
    return ItemPage([item for item in found.values() if _is_proven(item, min_hosts)], page.next)


def wider_winners(connection: Connection, filters: Filters, asked: WiderRequest) -> Winners:
    """The winners of one revision that have `wider` configs."""
    found: list[items.Item] = []
    of_device = environments.c.device_identity == device_identity(asked.device)
    after: After = ()
    while after is not None:
        page = best_page(connection, filters, after, _PAGE, asked.min_hosts, True, MAY_BE_SWEPT, of_device)
        found += [item for item in page.items if "wider" in item]
        after = page.next
    decoded = msgspec.json.decode(msgspec.json.encode(found), type=list[Winner])
    return Winners([each for each in decoded if each.versions == environment_versions(asked.versions)])


def all_rulings_page(connection: Connection, filters: Filters, after: After, limit: int) -> ItemPage:
    """The bans on all shapes come first. Their sort keys start with 0, which is no problem's id."""
    bans = ItemPage([], None)
    if not after or after[0] == 0:
        query = select(*_KERNEL_BAN.values(), literal(0), kernel_bans.c.id, literal(0))
        query = query.join_from(kernel_bans, configs).where(*filters.of_configs())
        query = query.where(*filters.window.on(kernel_bans.c.made_us))
        if "kernel" in filters.named:
            query = query.where(kernel_bans.c.kernel.in_(filters.named["kernel"]))
        query = query.where(kernel_bans.c.id > (after[1] if after else 0)).order_by(kernel_bans.c.id)
        bans = read_page(connection, _KERNEL_BAN, query, limit)
    listed = [ban for ban in bans.items if _bears_on(ban, filters)]
    if bans.next or len(listed) == limit:
        return ItemPage(listed, bans.next or (1, 0, 0))
    own = rulings_page(connection, filters, after, limit - len(listed), *filters.window.on(rulings.c.made_us))
    return ItemPage(listed + [item | {"all_shapes": False} for item in own.items], own.next)


def _problems_of_models(models: Sequence[str]) -> CompoundSelect[Any]:
    """A job that reused a problem's winner has no run of it, and only its report names the problem."""
    tuned = select(run_problems.c.problem_id).where(
        runs.c.id == run_problems.c.run_id, runs.c.model.in_(models)
    )
    named = problems.alias()
    reported = select(named.c.id).where(
        named.c.digest == searches.c.problem_digest, searches.c.model.in_(models)
    )
    return union(tuned, reported)


def _is_proven(item: items.Item, min_hosts: int) -> bool:
    return bool(item["pinned"] or max(item["hosts"], 1) >= min_hosts)


def _bears_on(ban: items.Item, filters: Filters) -> bool:
    revisions, devices = filters.named.get("kernel_hash"), filters.named.get("device")
    if revisions and ban["kernel_hash"] not in (None, *revisions):
        return False
    own = ban["device"]
    return not (devices and own) or any(
        device_matches(d, own) or device_matches(own, d) for d in devices or ()
    )
