"""Says why a look-up has no winner, in a clause such as "the closest key has M=512, not M=1024"."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select, union

from tunebase._model.identity import canonical_json, device_identity, environment_versions
from tunebase._model.lookup import WinnersRequest
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.excluded import Counted
from tunebase_server.storage.db.identities import kernel_digest, problem_digest, read_key
from tunebase_server.storage.db.schema import (
    changes,
    environments,
    kernels,
    problem_summaries,
    problems,
    winners,
)

SAME_PAIR = (winners.c.problem_id == problem_summaries.c.problem_id) & (
    winners.c.environment_id == problem_summaries.c.environment_id
)
# Only this many of the newest are compared, and no longer ones, so that a miss costs the same at any size.
_MOST_COMPARED = 200
_LONGEST_COMPARED = 8192
_MOST_NAMED = 3
_LONGEST_VALUE = 60

_decode = msgspec.json.decode
Members = Mapping[str, Any]


def why_no_winner(asked: WinnersRequest, is_whole: bool, *, has_winner: bool, has_bars: bool) -> str:
    """For a problem that has results in the job's environment."""
    if not is_whole:
        return "no search of it has finished"
    if has_winner and asked.min_hosts > 1:
        what = "config" if asked.candidates is None else "candidate"
        return f"no {what} has been timed on {asked.min_hosts} hosts"
    if has_winner:
        return "none of the candidates has worked there" + ", or it is barred" * has_bars
    return "each config has failed or is barred" if has_bars else "no config has worked there"


def why_unknown(connection: Connection, asked: WinnersRequest) -> str:
    """For a problem that has no results in the job's environment."""
    of_kernel = kernel_digest(asked.kernel, asked.kernel_hash or None)
    key_digest = problem_digest(of_kernel, read_key(msgspec.json.encode(asked.key)))
    if len(msgspec.json.encode([asked.key, asked.specialization])) > 2 * _LONGEST_COMPARED:
        return "this problem has no results here, and its key is too large to compare with stored keys"
    if why := _other_setting(connection, asked, key_digest):
        return why
    counted = Counted.of(connection)
    revisions = select(kernels.c.id).where(*counted.kernels(kernels.c.id))
    kernel_id = connection.scalar(revisions.filter_by(digest=of_kernel))
    if kernel_id is None:
        is_known = connection.scalar(revisions.filter_by(name=asked.kernel).limit(1))
        return "the kernel has been edited" if is_known else "the kernel has no results"
    newest = select(problems.c.key).filter_by(kernel_id=kernel_id).order_by(problems.c.id.desc())
    newest = newest.where(func.length(problems.c.key) <= _LONGEST_COMPARED, *counted.problems(problems.c.id))
    keys = [_decode(text) for text in connection.scalars(newest.limit(_MOST_COMPARED))]
    if not (others := [key for key in keys if _differing(key, asked.key)]):
        return "this key has no results on a known GPU"
    closest = min(others, key=lambda key: _distance(key, asked.key))
    names = _differing(closest, asked.key)[:_MOST_NAMED]
    stored, wanted = (
        " ".join(f"{name}={_text(key[name])}" if name in key else f"no {name}" for name in names)
        for key in (closest, asked.key)
    )
    return f"the closest key has {stored}, not {wanted}"


def _other_setting(connection: Connection, asked: WinnersRequest, key_digest: str) -> str | None:
    """Where the key has results, the GPU, versions or specialisation that differ."""
    of_key = select(*problems.c["id", "specialization"]).filter_by(key_digest=key_digest)
    of_key = of_key.where(func.coalesce(func.length(problems.c.specialization), 0) <= _LONGEST_COMPARED)
    found = connection.execute(of_key.order_by(problems.c.id.desc()).limit(_MOST_COMPARED))
    specializations = {row.id: _decode(row.specialization or "{}") for row in found}
    if not specializations:
        return None
    parts = [
        select(table.c.problem_id, environments)
        .where(bulk.among(table.c.problem_id, specializations), environments.c.id == table.c.environment_id)
        .where(environments.c.device.is_not(None))
        for table in (problem_summaries, changes)
    ]
    rows = connection.execute(union(*parts).limit(10 * _MOST_COMPARED)).all()
    if not rows:
        return None
    device = asked.device
    if not (here := [r for r in rows if device is None or r.device_identity == device_identity(device)]):
        devices = sorted({row.device for row in rows})[:_MOST_NAMED]
        return f"its winners are for {' and '.join(devices)}, not {device}"
    if asked.versions is not None:
        wanted = environment_versions(asked.versions)
        closest = min((_decode(row.versions) for row in here), key=lambda each: _distance(each, wanted))
        if names := _differing(closest, wanted)[:_MOST_NAMED]:
            stored = " and ".join(f"{n} {closest[n]}" if n in closest else f"no {n}" for n in names)
            ours = [
                wanted.get(name, "none") if name in closest else f"{name} {wanted[name]}" for name in names
            ]
            return f"its winners are for {stored}, not {' and '.join(ours)}"
        here = [row for row in here if _decode(row.versions) == wanted]
    own = asked.specialization or {}
    closest = min((specializations[row.problem_id] for row in here), key=lambda each: _distance(each, own))
    names = [name for name in _differing(closest, own) if name in closest][:_MOST_NAMED]
    if names == ["helion"]:
        return "its strides, constants or settings differ there"
    clauses = [
        f"{n} is {_text(closest[n])} there, not {_text(own[n]) if n in own else 'absent'}" for n in names
    ]
    return "; ".join(clauses) or None


def _differing(stored: Members, wanted: Members) -> list[str]:
    def differs(name: str) -> bool:
        if name not in stored or name not in wanted:
            return True
        return canonical_json(stored[name]) != canonical_json(wanted[name])

    return list(filter(differs, {**stored, **wanted}))


def _distance(stored: Members, wanted: Members) -> tuple[int, float]:
    """How many members differ, and then by what factor the numbers among them do."""
    names = _differing(stored, wanted)
    both = [(stored.get(name), wanted.get(name)) for name in names]
    sizes = [(a, b) for a, b in both if isinstance(a, int) and isinstance(b, int) and a > 0 and b > 0]
    return len(names), sum(abs(math.log(a) - math.log(b)) for a, b in sizes)


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else canonical_json(value))[:_LONGEST_VALUE]
