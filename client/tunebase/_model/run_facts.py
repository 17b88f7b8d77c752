"""The facts that a caller may state about a run."""

from typing import Any

import msgspec

from tunebase._model.encoding import InvalidRecordError, plain
from tunebase._model.records import Device, JsonObject, Run, Timing

_FACTS = [name for name in Run.__struct_fields__ if name not in ("id", "origin", "started_at", "finished_at")]


def given_facts(**given: Any) -> JsonObject:
    """Plain copies of the facts that are known."""
    if unknown := given.keys() - _FACTS:
        raise InvalidRecordError(f"A run has no {min(unknown)!r}. Its facts are: {', '.join(_FACTS)}.")
    facts = {
        name: plain(msgspec.to_builtins(value) if isinstance(value, msgspec.Struct) else value)
        for name, value in given.items()
        if value is not None
    }
    if isinstance(facts.get("device"), str):
        facts["device"] = {"name": facts["device"]}
    for name, members in ("device", Device.__struct_fields__), ("timing", Timing.__struct_fields__):
        if isinstance(facts.get(name), dict) and (unknown := facts[name].keys() - members):
            raise InvalidRecordError(
                f"Invalid run: {name} has {', '.join(members)}, but no {min(unknown)!r}."
            )
    return facts


def filled_in(known: JsonObject, new: JsonObject, within: str = "") -> JsonObject:
    """`known` with the facts that it lacks. A known fact cannot change."""
    merged = dict(known)
    for name, value in new.items():
        old = known.get(name)
        if old is None:
            merged[name] = value
        elif isinstance(old, dict) and isinstance(value, dict) and not within:
            merged[name] = filled_in(old, value, f"{name}.")
        elif value is not None and value != old:
            raise InvalidRecordError(f"The run's {within}{name} is {old!r} already, and cannot be changed.")
    return merged
