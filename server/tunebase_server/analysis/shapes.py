"""Keys as people read and order them."""

from collections.abc import Sequence
from typing import Any

from tunebase._model.records import JsonObject
from tunebase_server.analysis.config_values import spelled, token


def shape_order(key: JsonObject) -> list[tuple[str, Any]]:
    """A sort key that goes member by member, and puts 64 before 512, also inside lists."""
    return [(name, _value_order(value)) for name, value in key.items()]


def members_text(members: JsonObject) -> str:
    return " ".join(f"{name}={spelled(value)}" for name, value in members.items())


def shared_members(objects: Sequence[JsonObject]) -> JsonObject:
    """What several keys or configs all have alike."""
    if len(objects) < 2:
        return {}
    return {
        name: value
        for name, value in objects[0].items()
        if all(name in other and token(other[name]) == token(value) for other in objects)
    }


def hidden_members(objects: Sequence[JsonObject]) -> JsonObject:
    """The shared members, which a table shows only once. Empty if that would leave every row empty."""
    shared = shared_members(objects)
    return shared if any(len(each) > len(shared) for each in objects) else {}


def without(members: JsonObject, shared: JsonObject) -> JsonObject:
    return {name: value for name, value in members.items() if name not in shared}


def telling_texts(objects: Sequence[JsonObject]) -> list[str]:
    """Each object as text, without the members that all of them share."""
    shared = shared_members(objects)
    return [members_text(without(each, shared)) or "{}" for each in objects]


def shortest_texts(keys: Sequence[JsonObject]) -> list[str]:
    """Each key as text, without shared members or those that follow from others, such as strides."""
    names: list[str] = []
    seen: list[tuple[str | None, ...]] = [() for _ in keys]
    for name in dict.fromkeys(name for key in keys for name in key):
        values = (token(key[name]) if name in key else None for key in keys)
        extended = [(*so_far, value) for so_far, value in zip(seen, values, strict=True)]
        if len(set(extended)) > len(set(seen)):
            names.append(name)
            seen = extended
    return [members_text({name: key[name] for name in names if name in key} or key) or "{}" for key in keys]


def _value_order(value: Any) -> tuple[int, Any]:
    if isinstance(value, list):
        return 2, [_value_order(item) for item in value]
    return (0, value) if isinstance(value, int | float) else (1, spelled(value))
