"""Completes runs and results from the flags. A value in the file wins over a flag."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

import msgspec

from tunebase._model.encoding import checked_run
from tunebase._model.identity import canonical_json, device_identity
from tunebase._model.records import JsonObject, Result, Run
from tunebase._model.storable import storable
from tunebase._tuners.specialization import FP32, of_fp32_searches
from tunebase.formats.importing.entries import LoggedSearch
from tunebase.formats.io.source import InputFile

_RUN_FACTS = [name for name in Run.__struct_fields__ if name != "id"]


def completed_run(
    search: LoggedSearch, source: InputFile, run_id: UUID, origin: str, facts: JsonObject
) -> Run:
    members: JsonObject = {name: getattr(search, name) for name in _RUN_FACTS} | {"id": str(run_id)}
    for name in ("device", "timing"):
        members[name] = msgspec.to_builtins(members[name])
    flags = source.flags
    for name in ("host", "tuner", "algorithm", "model"):
        members[name] = _chosen(source, f"--{name}", members[name], getattr(flags, name))
    stated = search.device.name if search.device else None
    if flags.device and device_identity(stated or "") != device_identity(flags.device):
        name = _chosen(source, "--device", stated, flags.device)
        members["device"] = (members["device"] or {}) | {"name": name}
    for name, flag in ("versions", "--version"), ("tags", "--tag"):
        members[name] = _merged(source, flag, members[name] or {}, getattr(flags, name)) or None
    if search.id is None:
        members["origin"] = search.origin or origin
        members["facts"] = (search.facts or {}) | facts
    return checked_run(members)


def completed_result(
    result: Result[JsonObject], search: LoggedSearch, source: InputFile, run_id: UUID
) -> Result[JsonObject]:
    flags = source.flags
    if result.kernel and not flags.kernel and not flags.key:
        return result
    kernel = _chosen(source, "--kernel", result.kernel, flags.kernel) or search.default_kernel
    if not kernel:
        kernel = f"unnamed-{run_id.hex[:12]}"
        source.report.note(
            f"{source.label}: it names no kernel, so each run is stored as a separate unnamed kernel. Give "
            "the name with --kernel."
        )
    key = _merged(source, "--key", result.key, flags.key) if flags.key else result.key
    return msgspec.structs.replace(result, kernel=kernel, key=key)


def state_precisions(results: Iterable[Result[JsonObject]]) -> None:
    """Specialise an Inductor run's fp32 results. The server may get a search in parts, and so cannot."""
    by_problem: dict[str, list[Result[JsonObject]]] = defaultdict(list)
    for result in results:
        if not result.specialization and FP32 in str(result.key.get("dtypes")):
            by_problem[canonical_json([result.kernel, result.kernel_hash, storable(result.key)])].append(
                result
            )
    for same in by_problem.values():
        choices = ((result, storable(result.config), result.facts or {}) for result in same)
        for found, search in of_fp32_searches(same[0].key, choices):
            for result in search:
                result.specialization = found or None


def _merged(source: InputFile, flag: str, stated: JsonObject, given: JsonObject) -> JsonObject:
    return stated | {name: _chosen(source, f"{flag} {name}", stated.get(name), given[name]) for name in given}


def _chosen(source: InputFile, flag: str, stated: Any, given: Any) -> Any:
    if stated is None or stated == "":
        return given
    if given is not None and given != stated:
        source.report.note(
            f"{source.label}: {flag} is not used for rows where the file states its own value."
        )
    return stated
