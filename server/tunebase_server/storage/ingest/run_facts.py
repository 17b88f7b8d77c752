"""How a run's facts are stored, and how a later description of the same run is merged in."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from tunebase._model.identity import canonical_json, device_identity
from tunebase._model.records import JsonObject, Run
from tunebase_server.storage.db.identities import environment_of, json_text, member_lines
from tunebase_server.storage.db.times import from_us, to_us

_TEXT_COLUMNS = {name: name for name in ("host", "tuner", "algorithm", "model", "shard", "origin")} | {
    "group": "run_group"
}
_TIME_COLUMNS = {"started_at": "started_us", "finished_at": "finished_us"}
_OBJECTS = ("device", "versions", "timing", "tags", "facts", "search_space")


class MergedRun(NamedTuple):
    run: Run
    ignored_facts: list[str]
    # The later description names another GPU model, toolchain or timing method.
    other_environment: bool


def run_columns(run: Run) -> dict[str, Any]:
    objects = {name: msgspec.to_builtins(getattr(run, name)) for name in _OBJECTS}
    return {
        "uuid": str(run.id),
        "tag_members": member_lines(run.tags) if run.tags else None,
        **{column: getattr(run, name) for name, column in _TEXT_COLUMNS.items()},
        **{column: to_us(getattr(run, name)) for name, column in _TIME_COLUMNS.items()},
        **{name: json_text(members) if members else None for name, members in objects.items()},
    }


def stored_run(row: Mapping[Any, Any]) -> Run:
    members = {
        "id": row["uuid"],
        **{name: row[column] for name, column in _TEXT_COLUMNS.items()},
        **{name: from_us(row[column]) for name, column in _TIME_COLUMNS.items()},
        **{name: msgspec.json.decode(row[name] or "null") for name in _OBJECTS},
    }
    return msgspec.convert(members, Run)


def merge(known: Run, later: Run) -> MergedRun:
    """Fill in the facts that were unknown. A fact that is already stored never changes."""
    old, new = _facts(known), _facts(later)
    differing = [path for path in new if path in old and not _same(path, old[path], new[path])]
    merged = _run(old | {path: value for path, value in new.items() if path not in old})
    if_believed = _run(old | new | {path: old[path] for path in differing if path == ("origin",)})
    return MergedRun(
        merged,
        [".".join(path) for path in differing],
        environment_of(if_believed).digest != environment_of(merged).digest,
    )


def _facts(run: Run) -> dict[tuple[str, ...], Any]:
    """Each known fact under its path. The members of an object are facts of their own."""
    members = msgspec.to_builtins(stored_run(run_columns(run)))
    facts: dict[tuple[str, ...], Any] = {}
    for name, value in members.items():
        if name in _OBJECTS:
            facts.update({(name, inner): item for inner, item in value.items() if item is not None})
        else:
            facts[name,] = value
    return facts


def _run(facts: Mapping[tuple[str, ...], Any]) -> Run:
    members: JsonObject = {}
    for path, value in facts.items():
        (members.setdefault(path[0], {}) if len(path) > 1 else members)[path[-1]] = value
    return msgspec.convert(members, Run)


def _same(path: tuple[str, ...], old: Any, new: Any) -> bool:
    if path == ("device", "name"):
        return device_identity(old) == device_identity(new)
    return canonical_json(old) == canonical_json(new)
