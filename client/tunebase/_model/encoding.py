"""Checks runs and results by the wire format's rules, and encodes each as one line of JSON."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from math import isfinite
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from tunebase._model.errors import TunebaseError
from tunebase._model.records import (
    MAX_ERROR_BYTES,
    MAX_NESTING,
    STATUSES,
    JsonObject,
    Result,
    Run,
    latency_fault,
)
from tunebase._model.storable import cut_error, storable

_ALWAYS_PLAIN = frozenset({str, int, bool, type(None)})
_OBJECT_MEMBERS = ("key", "config", "facts", "specialization")

_durations = attrgetter("latency_ms", "spread_ms", "compile_s", "elapsed_s")
_encode = msgspec.json.Encoder().encode
_check_result = msgspec.json.Decoder(Result[msgspec.Raw]).decode


class InvalidRecordError(TunebaseError, ValueError):
    """A run or result that no server would accept."""


class EncodedBatch(NamedTuple):
    """A run and some of its results, each as JSON."""

    run: bytes
    results: list[bytes]


def plain(value: Any) -> Any:
    """Like `storable`, and a triton.Config becomes the values it launches with."""
    if hasattr(value, "all_kwargs"):
        value = value.all_kwargs()
    try:
        return storable(value)
    except RecursionError:
        raise InvalidRecordError("A value contains itself, or is nested far too deeply.") from None


def encode_result(result: Result[Any]) -> bytes:
    """The result as JSON. Plain values take a fast path, and anything else is converted first."""
    if (
        type(result.key) is dict
        and type(result.config) is dict
        and _is_plain(result.key.values())
        and _is_plain(result.config.values())
        and (result.facts is None or _is_plain_object(result.facts))
        and (result.specialization is None or _is_plain_object(result.specialization))
        and (result.status == "ok") == (result.latency_ms is not None)
    ):
        try:
            line = _encode(result)
            decoded = _check_result(line)
        except (TypeError, ValueError, msgspec.MsgspecError):
            pass
        else:
            # NaN and the infinities are encoded as null, and so do not come back.
            is_intact = _durations(decoded) == _durations(result)
            if is_intact and b"\\u0000" not in line and len(line) <= MAX_ERROR_BYTES:
                return line
    return _encode(_converted(result))


def checked_run(members: Mapping[str, Any]) -> Run:
    """A run from its members, which may be of any types that `plain` converts."""
    try:
        converted = _plain_members(members)
        run = msgspec.convert(converted, Run)
    except msgspec.ValidationError as error:
        raise InvalidRecordError(f"Invalid run: {_readable(error)}.") from None
    if not _is_plain(converted.values(), MAX_NESTING + 1):
        raise InvalidRecordError(f"Invalid run: it is nested more than {MAX_NESTING} levels deep.")
    return run


def _is_plain_object(value: Any) -> bool:
    return type(value) is dict and _is_plain(value.values())


def _is_plain(values: Iterable[Any], levels: int = MAX_NESTING) -> bool:
    """Whether these are JSON values of the built-in types, within the limit on nesting."""
    for value in values:
        kind = type(value)
        if kind in _ALWAYS_PLAIN:
            continue
        if kind is list or kind is tuple or kind is dict:
            if levels == 1 or not _is_plain(value.values() if kind is dict else value, levels - 1):
                return False
        elif kind is not float or not isfinite(value):
            return False
    return True


def _plain_members(members: Mapping[str, Any]) -> JsonObject:
    return {
        name: value.isoformat() if isinstance(value, datetime) else plain(value)
        for name, value in members.items()
        if value is not None
    }


def _converted(result: Result[Any]) -> Result[JsonObject]:
    members = _plain_members(msgspec.structs.asdict(result))
    if members.get("status") not in STATUSES:
        raise InvalidRecordError(
            f"Invalid result: status is one of {', '.join(STATUSES)}, not {result.status!r}."
        )
    if members.get("latency_ms") in ("NaN", "Infinity", "-Infinity"):
        raise InvalidRecordError(
            f"Invalid result: latency_ms is {members['latency_ms']}. "
            "Log a config that failed with a status, such as 'failed', and no latency."
        )
    try:
        converted = msgspec.convert(members, Result[JsonObject])
    except msgspec.ValidationError as error:
        raise InvalidRecordError(f"Invalid result: {_readable(error)}.") from None
    if fault := latency_fault(converted.status, converted.latency_ms):
        raise InvalidRecordError(f"Invalid result: {fault}.")
    for name in _OBJECT_MEMBERS:
        if not _is_plain(members.get(name, {}).values()):
            raise InvalidRecordError(f"Invalid result: {name} is nested more than {MAX_NESTING} levels deep.")
    if converted.error is not None:
        converted.error = cut_error(converted.error)
    return converted


def _readable(error: msgspec.ValidationError) -> str:
    message, _, path = str(error).partition(" - at `$.")
    return f"{path.rstrip('`')}: {message}" if path else message
