"""Results in the T4 format."""

from typing import Any, BinaryIO

import msgspec

from tunebase._model.records import JsonObject
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.kernel_tuner import cache
from tunebase.formats.kernel_tuner.t4 import METADATA_FACT, OWN_MEMBER, STATUSES

_SCHEMA_VERSION = "1.0.0"
# Any other failure is `runtime`: T4 has no word for one of unknown cause.
_INVALIDITY: dict[str, str] = {status: word for word, status in STATUSES.items()}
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


def write(selection: Selection, file: BinaryIO) -> None:
    usual: JsonObject | None = None
    for run, results in selection.by_run():
        own_metadata = (run.get("facts") or {}).get(METADATA_FACT)
        for result in results:
            if result["status"] in ("unfinished", "selected"):
                selection.skip("T4 holds only timings and failures")
                continue
            about = _about(run, result)
            members = _as_imported(result) if own_metadata is not None else _converted(run, result)
            if usual is None:
                usual = about
                file.write(_opening((own_metadata or {}) | {OWN_MEMBER: usual}))
            else:
                file.write(b",\n")
            file.write(_encode(members if about == usual else members | {OWN_MEMBER: about}))
    file.write((_opening({}) if usual is None else b"") + b"\n]}\n")


def _opening(metadata: JsonObject) -> bytes:
    members = {"schema_version": _SCHEMA_VERSION, "metadata": {"timeunit": "milliseconds"} | metadata}
    return _encode(members)[:-1] + b',"results":[\n'


def _about(run: JsonObject, result: JsonObject) -> JsonObject:
    of_run = {name: run.get(name) for name in ("run_id", "device", "versions", "timing")}
    return {name: result[name] for name in ("kernel", "kernel_hash", "key", "stage")} | {"run": of_run}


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
    if run.get("tuner") == cache.TUNER:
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
