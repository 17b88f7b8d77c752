"""Says briefly what tells apart the specialisations of one key."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tunebase._display.values import pairs
from tunebase._model.identity import canonical_json

_HASH_CHARS = 8


def told_apart(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each row, a few members of its specialisation. Empty if the rows have no other on its key."""
    of_key: dict[str, dict[str, Any]] = defaultdict(dict)
    names = []
    for row in rows:
        key = canonical_json([row["kernel"], row.get("kernel_hash"), row["key"]])
        names.append((key, own := canonical_json(row.get("specialization"))))
        of_key[key][own] = row.get("specialization") or {}
    texts = {
        (key, own): text
        for key, found in of_key.items()
        if len(found) > 1
        for own, text in zip(found, _texts(list(found.values())), strict=True)
    }
    return [texts.get(name, "") for name in names]


def _texts(specializations: Sequence[Mapping[str, Any]]) -> list[str]:
    known = [each for each in specializations if each]
    # Plain values first: one size usually says as much as the shapes of all the tensors.
    members = sorted((member for each in known for member in each.items()), key=lambda m: type(m[1]) is list)
    candidates = list(dict.fromkeys(name for name, _ in members))
    chosen: list[str] = []
    seen = [""] * len(known)
    for name in candidates:
        values = (canonical_json(each[name]) if name in each else "" for each in known)
        extended = [f"{so_far}\n{value}" for so_far, value in zip(seen, values, strict=True)]
        if len(set(extended)) > len(set(seen)):
            chosen.append(name)
            seen = extended
    chosen = chosen or candidates[:1]
    return [
        pairs({name: _short(name, each[name]) for name in chosen if name in each} or each) or "unknown"
        for each in specializations
    ]


def _short(name: str, value: Any) -> Any:
    return value[:_HASH_CHARS] if name == "helion" and isinstance(value, str) else value
