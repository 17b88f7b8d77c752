"""Reads the bodies of `POST /v1/results` and `POST /v1/batches`.

A valid body is decoded in one fast pass. Any other is decoded again result by result, to escape text that
the database cannot hold and to report every invalid result.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any, Generic

import msgspec

from tunebase._model.records import (
    MAX_BATCHES,
    MAX_NESTING,
    MAX_RESULTS,
    STATUSES,
    Batch,
    ObjectT,
    Result,
    Run,
    latency_fault,
)
from tunebase._model.storable import storable
from tunebase_server.errors import BatchFault, HttpError, InvalidBatch
from tunebase_server.http.outline import MOST_VALUES, MOST_VALUES_OF_A_PART, Outline
from tunebase_server.storage.db.identities import read_config, read_key
from tunebase_server.storage.db.times import to_us
from tunebase_server.storage.ingest.submission import Submission, source_fault, submission_of

_ENVELOPE_LEVELS = 3  # the batch, its list of results, a result
_TOO_DEEP = f"the limit is {MAX_NESTING} levels of nesting"
_TOO_LARGE = f"the limit is {MOST_VALUES_OF_A_PART:,} values and names in a result, or in a member of the run"


class BatchList(msgspec.Struct, Generic[ObjectT]):
    """The body of `POST /v1/batches`."""

    batches: list[Batch[ObjectT]]


_decode_batches = msgspec.json.Decoder(BatchList[msgspec.Raw]).decode
_decode_batch = msgspec.json.Decoder(Batch[msgspec.Raw]).decode
_decode_result = msgspec.json.Decoder(Result[msgspec.Raw]).decode
_decode_run = msgspec.json.Decoder(Run).decode


def read_batch(body: bytes, outline: Outline) -> list[Submission | InvalidBatch]:
    """The one batch of `POST /v1/results`."""
    if _is_plain(body, outline, _ENVELOPE_LEVELS):
        with suppress(msgspec.MsgspecError, ValueError):
            return _read_at_once([_decode_batch(body)])
    return _read_each([_document(body)])


def read_batches(body: bytes, outline: Outline) -> list[Submission | InvalidBatch]:
    """The batches of `POST /v1/batches`. The limits hold for all of them together."""
    if _is_plain(body, outline, _ENVELOPE_LEVELS + 2):
        with suppress(msgspec.MsgspecError, ValueError):
            return _read_at_once(_decode_batches(body).batches)
    document = _document(body)
    if not isinstance(document, dict) or not isinstance(document.get("batches"), list):
        raise InvalidBatch(BatchFault(member="batches", message='expected {"batches": [...]}'))
    return _read_each(document["batches"])


def _is_plain(body: bytes, outline: Outline, envelope_levels: int) -> bool:
    """Whether the fast pass may read the body. Raises if it has too many values to be read at all."""
    if outline.values > MOST_VALUES:
        raise HttpError(
            413,
            f"The limit is {MAX_RESULTS:,} results a request, with {MOST_VALUES:,} values and names in all.",
        )
    has_nul = b"\\" in body and b"\\u0000" in body  # The search for one byte is far faster.
    too_deep = outline.nests_deeper(MAX_NESTING + envelope_levels)
    return not too_deep and not has_nul and not outline.may_have_a_large_part(envelope_levels)


def _read_at_once(batches: list[Batch[msgspec.Raw]]) -> list[Submission | InvalidBatch]:
    _check_counts([len(batch.results) for batch in batches])
    if any(_run_fault(batch.run) for batch in batches):
        raise ValueError("a run is invalid")
    return [submission_of(batch) for batch in batches]


def _read_each(documents: list[Any]) -> list[Submission | InvalidBatch]:
    lists = (document.get("results") if isinstance(document, dict) else None for document in documents)
    _check_counts([len(results) if isinstance(results, list) else 0 for results in lists])
    read: list[Submission | InvalidBatch] = []
    for document in documents:
        try:
            read.append(submission_of(_read_one_by_one(document)))
        except InvalidBatch as refusal:
            read.append(refusal.with_traceback(None))
    return read


def _is_too_large(part: Any) -> bool:
    room, pending = MOST_VALUES_OF_A_PART, [part]
    while pending:
        if isinstance(value := pending.pop(), dict | list):
            room -= len(value) * (2 if isinstance(value, dict) else 1)
            if room < 0:
                return True
            pending += value.values() if isinstance(value, dict) else value
    return False


def _check_counts(of_batches: list[int]) -> None:
    if (count := len(of_batches)) > MAX_BATCHES:
        raise HttpError(413, f"The limit is {MAX_BATCHES:,} batches a request, and this one has {count:,}.")
    if (count := sum(of_batches)) > MAX_RESULTS:
        raise HttpError(413, f"The limit is {MAX_RESULTS:,} results a request, and this one has {count:,}.")


def _run_fault(run: Run) -> BatchFault | None:
    for member in ("started_at", "finished_at"):
        try:
            to_us(getattr(run, member))
        except ValueError as error:
            return BatchFault(member=f"run.{member}", message=str(error))
    return None


def _document(body: bytes) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        raise InvalidBatch(BatchFault(message=_TOO_DEEP)) from None
    except ValueError as error:
        raise InvalidBatch(BatchFault(message=f"the body is not JSON: {error}")) from None


def _read_one_by_one(document: Any) -> Batch[msgspec.Raw]:
    if not isinstance(document, dict) or "run" not in document:
        raise InvalidBatch(BatchFault(member="run", message='expected {"run": {...}, "results": [...]}'))
    if not isinstance(document.get("results"), list):
        raise InvalidBatch(BatchFault(member="results", message="expected an array, which may be empty"))
    too_deep = depth_exceeds(document, MAX_NESTING + _ENVELOPE_LEVELS)

    run = _read_run(document["run"])
    faults = [run] if isinstance(run, BatchFault) else []
    results = []
    for index, item in enumerate(document["results"]):
        document["results"][index] = None  # So that the batch is never held twice.
        if isinstance(result := _read_result(item), BatchFault):
            seq = item.get("seq") if isinstance(item, dict) else None
            faults.append(msgspec.structs.replace(result, index=index, seq=seq if type(seq) is int else None))
        else:
            results.append(result)
    if faults or isinstance(run, BatchFault):
        raise InvalidBatch(*faults)
    if too_deep:
        raise InvalidBatch(BatchFault(message=_TOO_DEEP))
    return Batch(run, results)


def _read_run(item: Any) -> Run | BatchFault:
    if not isinstance(item, dict):
        return BatchFault(member="run", message="expected an object")
    item = {member: item[member] for member in Run.__struct_fields__ if member in item}
    for member, value in item.items():
        if _is_too_large(value):
            return BatchFault(member=f"run.{member}", message=_TOO_LARGE)
    if depth_exceeds(item, MAX_NESTING + _ENVELOPE_LEVELS):
        return BatchFault(member="run", message=_TOO_DEEP)
    try:
        run = _decode_run(msgspec.json.encode(storable(item)))
    except msgspec.ValidationError as error:
        fault = _fault_from(error)
        return BatchFault(member=f"run.{fault.member}" if fault.member else "run", message=fault.message)
    return _run_fault(run) or run


def _read_result(item: Any) -> Result[msgspec.Raw] | BatchFault:
    if not isinstance(item, dict):
        return BatchFault(message="expected an object")
    if _is_too_large(item):
        return BatchFault(message=_TOO_LARGE)
    for member, value in item.items():
        if depth_exceeds(value, MAX_NESTING):
            return BatchFault(member=storable(member), message=_TOO_DEEP)
        if isinstance(value, float) and not math.isfinite(value) and member in Result.__struct_fields__:
            return BatchFault(member=member, message=f"expected a finite number, got {storable(value)}")
    try:
        result = _decode_result(msgspec.json.encode(storable(item)))
    except msgspec.ValidationError as error:
        return _fault_from(error)
    for member, check in (
        ("key", lambda: read_key(bytes(result.key))),
        ("config", lambda: read_config(bytes(result.config))),
        ("measured_at", lambda: to_us(result.measured_at)),
    ):
        try:
            check()
        except (msgspec.MsgspecError, ValueError) as error:
            return BatchFault(member=member, message=str(error))
    if message := latency_fault(result.status, result.latency_ms):
        return BatchFault(member="latency_ms", message=message)
    if message := source_fault(result.kernel_source):
        return BatchFault(member="kernel_source", message=message)
    return result


def depth_exceeds(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(depth_exceeds(child, levels - 1) for child in children)


def _fault_from(error: msgspec.ValidationError) -> BatchFault:
    message, _, path = str(error).partition(" - at `$.")
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", message):
        return BatchFault(member=missing[1], message="this member is required")
    if path == "status`" and message.startswith("Invalid enum"):
        message = f"{message[:100]}; a status is one of {', '.join(STATUSES)}"
    return BatchFault(member=path.rstrip("`") or None, message=message[:300])
