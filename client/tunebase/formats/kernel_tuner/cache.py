"""Kernel Tuner's cache file, also while it is still being written."""

import math
from collections.abc import Iterator
from datetime import datetime
from statistics import quantiles

from tunebase._model.records import Device, JsonObject, Result, Status, Timing
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError

TUNER = "kernel_tuner"

FAILURES: dict[str, Status] = {
    "InvalidConfig": "skipped",
    "CompilationFailedConfig": "compile_error",
    "RuntimeFailedConfig": "runtime_error",
}
# What old releases put in place of the time of a config that failed.
_FAILED_TIME = 1e20


def detect(source: InputFile) -> bool:
    return source.head.lstrip().startswith("{") and '"tune_params_keys"' in source.head


def read(source: InputFile) -> Iterator[LogEntry]:
    about = _about(source)
    if not isinstance(names := about.get("tune_params_keys"), list):
        raise FormatError("it has no list named tune_params_keys")
    device, dimensions = about.get("device_name"), about.get("tune_params")
    search = LoggedSearch(
        tuner=TUNER,
        device=Device(name=device) if device else None,
        timing=Timing(statistic="mean"),
        search_space=dimensions
        and {"dimensions": dimensions, "size": math.prod(map(len, dimensions.values()))},
        facts={"objective": about["objective"]} if "objective" in about else None,
    )
    size = about.get("problem_size")
    key = {} if size is None else {"problem_size": size}
    items = (item for item in source.json_items(within=("cache",)) if len(item.path) == 2)
    for seq, item in enumerate(items):
        with source.guard(item):
            yield LogEntry(
                search, _result(seq, about.get("kernel_name") or "", key, names, item.value), item.number
            )


def _about(source: InputFile) -> JsonObject:
    """The top-level members other than `cache`. They come first, unless a tool has sorted them."""
    about = {}
    for item in source.quietly().json_items(within=("cache",)):
        if len(item.path) == 1:
            about[str(item.path[0])] = item.value
        elif "tune_params_keys" in about:
            break
    return about


def _result(
    seq: int, kernel: str, key: JsonObject, names: list[str], entry: JsonObject
) -> Result[JsonObject]:
    facts = dict(entry)
    config = {name: facts.pop(name) for name in names}
    error, time = facts.pop("__error__", None), facts.pop("time", None)
    if error is None and (isinstance(time, str) or not (time is None or time < _FAILED_TIME)):
        error = str(time)
    # Where the objective is not the time, old releases put the failure in the objective's place.
    error = error or next((word for word in FAILURES if word in facts.values()), None)
    if error is None and time is None:
        raise KeyError("time")
    compile_ms = facts.get("compile_time")
    samples, spread_ms = count_and_spread(None if error else facts.get("times"))
    return Result(
        seq=seq,
        kernel=kernel,
        key=key,
        config=config,
        status="ok" if error is None else FAILURES.get(error, "failed"),
        source_status=error,
        latency_ms=time if error is None else None,
        samples=samples,
        spread_ms=spread_ms,
        compile_s=None if compile_ms is None else compile_ms / 1000,
        measured_at=time_of_day(facts.get("timestamp")),
        facts=facts or None,
    )


def count_and_spread(samples_ms: list[float] | None) -> tuple[int | None, float | None]:
    if not samples_ms or len(samples_ms) == 1:
        return (1 if samples_ms else None), None
    low, _, high = quantiles(samples_ms, n=4, method="inclusive")
    return len(samples_ms), high - low


def time_of_day(text: object) -> datetime | None:
    """None unless it is an ISO time with an offset: the zone of a local time is not known."""
    try:
        time = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return time if time.tzinfo else None
