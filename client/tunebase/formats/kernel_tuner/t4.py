"""The T4 results format that Kernel Tuner, KTT and others exchange.

A T4 file holds one problem and does not name it. Our exports name it in an extra member, `tunebase`, which
the schema allows: in `metadata`, and in each result of another problem or run.
"""

import math
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from tunebase._model.identity import canonical_json
from tunebase._model.records import Device, JsonObject, Result, Status, Timing
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.kernel_tuner.cache import TUNER, count_and_spread, time_of_day

_OWN_MEMBER = "tunebase"
_METADATA_FACT = "t4_metadata"

_STATUSES: dict[str, Status] = {
    "correct": "ok",
    "compile": "compile_error",
    "runtime": "runtime_error",
    "timeout": "timeout",
    "correctness": "wrong_result",
    "constraints": "skipped",
}
# Kernel Tuner wrote "miliseconds" for years.
_MS_PER_UNIT = {
    **dict.fromkeys(["s", "second", "seconds"], 1e3),
    **dict.fromkeys(["ms", "millisecond", "milliseconds", "miliseconds"], 1.0),
    **dict.fromkeys(["us", "µs", "microsecond", "microseconds"], 1e-3),
    **dict.fromkeys(["ns", "nanosecond", "nanoseconds"], 1e-6),
}
_RESULTS = re.compile(r'"results"\s*:\s*\[')
_SCHEMA_VERSION = "1.0.0"
# Any other failure is `runtime`: T4 has no word for one of unknown cause.
_INVALIDITY: dict[str, str] = {status: word for word, status in _STATUSES.items()}
_INVALIDITY["out_of_resources"] = "compile"
_KERNEL_TUNER_TIMES = {
    "compile_time": "compilation",
    "benchmark_time": "benchmark",
    "framework_time": "framework",
    "strategy_time": "search_algorithm",
    "verification_time": "validation",
    "times": "runtimes",
}

_encode = msgspec.json.encode


def detect(source: InputFile) -> bool:
    head = source.head.lstrip()
    has_t4_member = '"invalidity"' in head or '"timeunit"' in head
    return head.startswith("{") and has_t4_member and bool(_RESULTS.search(head))


def read(source: InputFile) -> Iterator[LogEntry]:
    metadata = _metadata(source)
    usual = metadata.pop(_OWN_MEMBER, None) or {}
    if "timeunit" not in metadata:
        source.report.note(
            f"{source.label}: it has no metadata.timeunit, so times are taken as milliseconds."
        )
    scale = _scale(metadata.get("timeunit", "ms"))
    if scale != 1:
        metadata["timeunit"] = "milliseconds"
    search, of_run, first = None, None, 0
    for item in source.json_items(within=("results",)):
        if len(item.path) != 2:
            continue
        with source.guard(item):
            members = dict(item.value)
            about = members.pop(_OWN_MEMBER, usual)
            if search is None or of_run != canonical_json(about.get("run")):
                search, of_run = _search(about.get("run") or {}, metadata), canonical_json(about.get("run"))
                first = int(item.path[1]) if about else 0
            yield LogEntry(search, _result(int(item.path[1]) - first, about, members, scale), item.number)


def _metadata(source: InputFile) -> JsonObject:
    """Read in a pass of its own, since Kernel Tuner writes it after the results."""
    items = source.quietly().json_items(within=("results",))
    return dict(next((item.value for item in items if item.path == ("metadata",)), None) or {})


def _scale(unit: str) -> float:
    if (scale := _MS_PER_UNIT.get(str(unit).strip().lower())) is None:
        raise FormatError(f"{unit!r} is not a unit of time; use seconds, milliseconds or microseconds")
    return scale


def _search(run: JsonObject, metadata: JsonObject) -> LoggedSearch:
    return LoggedSearch(
        device=Device(name=run["device"]) if run.get("device") else None,
        versions=run.get("versions"),
        timing=msgspec.convert(run.get("timing"), Timing | None),
        facts={_METADATA_FACT: metadata},
    )


def _result(seq: int, about: JsonObject, members: JsonObject, scale: float) -> Result[JsonObject]:
    """T4 members that `Result` has no field for go into its facts, with times in milliseconds."""
    config, word = dict(members.pop("configuration")), str(members.pop("invalidity")).strip().lower()
    times = members["times"] = {name: _scaled(value, scale) for name, value in members["times"].items()}
    latency_ms = _measured_ms(members, scale)
    if (status := _STATUSES.get(word)) is None:
        raise ValueError(f"invalidity is one of {', '.join(_STATUSES)}, not {word[:40]!r}")
    if status == "ok" and members.get("correctness") == 0:
        status = "wrong_result"
    if status == "ok" and latency_ms is None:
        if not times.get("runtimes"):
            raise ValueError("it has neither a measurement named time nor times.runtimes")
        latency_ms = math.fsum(times["runtimes"]) / len(times["runtimes"])
    compile_ms = times.get("compilation", times.get("compilation_time"))
    samples, spread_ms = count_and_spread(times.get("runtimes") if status == "ok" else None)
    return Result(
        seq=seq,
        kernel=about.get("kernel") or "",
        kernel_hash=about.get("kernel_hash"),
        key=about.get("key") or {},
        specialization=about.get("specialization"),
        config=config,
        status=status,
        source_status=word,
        stage=about.get("stage", "screen"),
        latency_ms=latency_ms if status == "ok" else None,
        samples=samples,
        spread_ms=spread_ms,
        compile_s=None if compile_ms is None else compile_ms / 1000,
        measured_at=time_of_day(members.get("timestamp")),
        facts=members,
    )


def _measured_ms(members: JsonObject, scale: float) -> float | None:
    """The measurement named `time`, which is turned into milliseconds in place."""
    for measurement in members.get("measurements") or ():
        if str(measurement.get("name")).lower() == "time" and type(measurement.get("value")) in (int, float):
            if (own := _MS_PER_UNIT.get(measurement.get("unit"), scale)) != 1:
                measurement.update(value=measurement["value"] * own, unit="ms")
            return float(measurement["value"])
    return None


def _scaled(value: Any, scale: float) -> Any:
    if isinstance(value, list):
        return [_scaled(item, scale) for item in value]
    return value * scale if scale != 1 and type(value) in (int, float) else value


def write(selection: Selection, file: BinaryIO) -> None:
    usual: JsonObject | None = None
    for run, results in selection.by_run():
        own_metadata = (run.get("facts") or {}).get(_METADATA_FACT)
        for result in results:
            if result["status"] in ("unfinished", "selected"):
                selection.skip("T4 holds only timings and failures")
                continue
            about = _about(run, result)
            members = _as_imported(result) if own_metadata is not None else _converted(run, result)
            if usual is None:
                usual = about
                file.write(_opening((own_metadata or {}) | {_OWN_MEMBER: usual}))
            else:
                file.write(b",\n")
            file.write(_encode(members if about == usual else members | {_OWN_MEMBER: about}))
    file.write((_opening({}) if usual is None else b"") + b"\n]}\n")


def _opening(metadata: JsonObject) -> bytes:
    members = {"schema_version": _SCHEMA_VERSION, "metadata": {"timeunit": "milliseconds"} | metadata}
    return _encode(members)[:-1] + b',"results":[\n'


def _about(run: JsonObject, result: JsonObject) -> JsonObject:
    of_run = {name: run.get(name) for name in ("run_id", "device", "versions", "timing")}
    about = {name: result[name] for name in ("kernel", "kernel_hash", "key", "stage")} | {"run": of_run}
    return about | {"specialization": result["specialization"]} if result.get("specialization") else about


def _as_imported(result: JsonObject) -> JsonObject:
    required = {"times": {}, "correctness": int(result["status"] == "ok")}
    members = {"configuration": result["config"], "invalidity": result["source_status"]}
    return members | required | (result["facts"] or {})


def _measured(value: Any) -> Any:
    """The schema allows only numbers, text and arrays."""
    return value if type(value) in (int, float, str, list) else _encode(value).decode()


def _converted(run: JsonObject, result: JsonObject) -> JsonObject:
    is_ok = result["status"] == "ok"
    times = {} if result["compile_s"] is None else {"compilation": result["compile_s"] * 1000}
    measurements = [{"name": "time", "value": result["latency_ms"], "unit": "ms"}] if is_ok else []
    timestamp = result["measured_at"]
    if run.get("tuner") == TUNER:
        facts = dict(result["facts"] or {})
        timestamp = facts.pop("timestamp", timestamp)
        times |= {word: facts.pop(name) for name, word in _KERNEL_TUNER_TIMES.items() if name in facts}
        measurements += [
            {"name": name, "value": _measured(value), "unit": ""} for name, value in facts.items()
        ]
    if "compilation" in times:  # Kernel Tuner's name, which scripts read, and the schema's.
        times["compilation_time"] = times["compilation"]
    return ({"timestamp": timestamp} if timestamp else {}) | {
        "configuration": result["config"],
        "times": times,
        "invalidity": _INVALIDITY.get(result["status"], "runtime"),
        "correctness": int(is_ok),
        "measurements": measurements,
        "objectives": ["time"],
    }
