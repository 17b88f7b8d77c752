"""The choices in which two bundles differ, and what each change gains."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from tunebase._model.bundle import Winner
from tunebase._model.identity import canonical_json, config_hash, counts_as_absent, device_identity
from tunebase._model.precedent import BundleRule
from tunebase._model.records import JsonObject
from tunebase._model.stages import StageLatencies, in_one_stage, with_screens

if TYPE_CHECKING:
    from tunebase._api.client import Client

Change = Literal["changed", "revised", "added", "removed"]


class ChoiceChange(msgspec.Struct, kw_only=True):
    """A choice that differs. `revised` is the same config for an edited kernel."""

    change: Change
    kernel: str
    key: JsonObject
    specialization: JsonObject | None
    device: str
    versions: dict[str, str]
    timing: dict[str, str]
    # The signature of the launch, if this is a wider config. A side that has none runs its own winner there.
    launch: str | None = None
    old_kernel_hash: str | None
    new_kernel_hash: str | None
    old_config: JsonObject | None
    new_config: JsonObject | None
    # The old and the new value of each parameter that differs.
    differs: dict[str, list[object]] = {}
    old_ms: float | None = None
    new_ms: float | None = None
    speedup: float | None = None
    basis: Literal["final", "screen", "bundles"] | None = None
    why_unknown: str | None = "no timings"


class BundleChanges(NamedTuple):
    items: list[ChoiceChange]
    unchanged: int


class _StoredTiming(msgspec.Struct):
    config_hash: str
    status: str
    screen_ms: float | None
    final_ms: float | None
    barred: bool


def changed_choices(olds: Iterable[Winner], news: Iterable[Winner]) -> BundleChanges:
    items, unchanged = [], 0
    for old, new in _paired(olds, news):
        for launch in (None, *sorted({launch for each in (old, new) if each for launch in each.wider})):
            if found := _change(old, new, launch):
                items.append(found)
            else:
                unchanged += 1
    return BundleChanges(items, unchanged)


def changed_rules(olds: Iterable[BundleRule], news: Iterable[BundleRule]) -> tuple[int, int]:
    """How many rules only the old bundle has, and how many only the new one."""
    old, new = ({canonical_json(msgspec.to_builtins(rule)) for rule in rules} for rules in (olds, news))
    return len(old - new), len(new - old)


def add_gain(client: "Client", item: ChoiceChange) -> None:
    """Fill in the database's timings of both configs, if it has them in one environment and stage."""
    if item.old_config is None or item.new_config is None:
        return
    revisions = {item.old_kernel_hash, item.new_kernel_hash}
    timings = {revision: _timings(client, item, revision) for revision in revisions}
    sides = {"old": (item.old_kernel_hash, item.old_config), "new": (item.new_kernel_hash, item.new_config)}
    latencies = {}
    for side, (revision, config) in sides.items():
        known, digest = timings[revision], config_hash(config)
        if digest in known and (known[digest].barred or known[digest].status not in ("ok", "selected")):
            # The speed of a config that must not run is no gain and no loss.
            item.old_ms = item.new_ms = item.speedup = item.basis = None
            status = known[digest].status
            item.why_unknown = f"{side} config: {'barred' if status == 'ok' else status}"
            return
        stages = with_screens({name: StageLatencies(t.screen_ms, t.final_ms) for name, t in known.items()})
        if any(found := stages.get(digest, StageLatencies(None, None))):
            latencies[side] = found
    if len(latencies) == 2 and (pair := in_one_stage(latencies["old"], latencies["new"])):
        _set_gain(item, *pair)
    elif item.speedup is None and latencies:
        untimed = sides.keys() - latencies.keys()
        item.why_unknown = (
            f"{untimed.pop()} config: not timed"
            if untimed
            else "one config has only a screen, the other only a final"
        )


def _timings(client: "Client", item: ChoiceChange, revision: str | None) -> dict[str, _StoredTiming]:
    names = ("kernel", "key", "specialization", "device", "versions", "timing")
    answer = client.standings(kernel_hash=revision, **{name: getattr(item, name) for name in names})
    return {each.config_hash: each for each in msgspec.convert(answer["configs"], list[_StoredTiming])}


def _set_gain(
    item: ChoiceChange,
    basis: Literal["final", "screen", "bundles"],
    old_ms: float | None,
    new_ms: float | None,
) -> None:
    if old_ms and new_ms and 1e-12 < old_ms / new_ms < 1e12:
        item.basis, item.old_ms, item.new_ms = basis, old_ms, new_ms
        item.speedup, item.why_unknown = old_ms / new_ms, None


def _paired(olds: Iterable[Winner], news: Iterable[Winner]) -> Iterator[tuple[Winner | None, Winner | None]]:
    """Winners of one problem and environment. A revision that went is paired with the one that came."""
    places: dict[str, tuple[dict[str, Winner], dict[str, Winner]]] = defaultdict(lambda: ({}, {}))
    for side, winners in enumerate((olds, news)):
        for each in winners:
            environment = [device_identity(each.device), each.versions, each.timing]
            place = canonical_json([each.kernel, each.key, each.specialization or {}, *environment])
            places[place][side][each.kernel_hash or ""] = each
    for _, (old, new) in sorted(places.items()):
        gone, come = old.keys() - new.keys(), new.keys() - old.keys()
        if len(gone) == len(come) == 1:
            yield old.pop(*gone), new.pop(*come)
        yield from ((old.get(revision), new.get(revision)) for revision in sorted(old | new))


def _change(old: Winner | None, new: Winner | None, launch: str | None) -> ChoiceChange | None:
    before, after = (each.wider.get(launch or "", each.config) if each else None for each in (old, new))
    was_there, is_there = (each is not None and launch in (None, *each.wider) for each in (old, new))
    differs = {} if before is None or after is None else _differing(before, after)
    change: Change = "added" if is_there else "removed"
    if old and new and was_there and is_there:
        if not differs and old.kernel_hash == new.kernel_hash:
            return None
        change = "changed" if differs else "revised"
    winner = new or old
    assert winner
    item = ChoiceChange(
        change=change,
        **{name: getattr(winner, name) for name in ("kernel", "key", "specialization", "device")},
        versions=winner.versions,
        timing=winner.timing,
        launch=launch,
        old_kernel_hash=old.kernel_hash if old else None,
        new_kernel_hash=new.kernel_hash if new else None,
        old_config=before,
        new_config=after,
        differs=differs,
    )
    if not (old and new):
        item.why_unknown = "on one side only"
    elif launch is None and old.confirmed == new.confirmed:  # Else one is a final, and the other may not be.
        _set_gain(item, "bundles", old.latency_ms, new.latency_ms)
    return item


def _differing(old: JsonObject, new: JsonObject) -> dict[str, list[object]]:
    def spelled(config: JsonObject, name: str) -> str | None:
        return None if counts_as_absent(name, config.get(name)) else canonical_json(config[name])

    return {
        name: [old.get(name), new.get(name)] for name in old | new if spelled(old, name) != spelled(new, name)
    }
