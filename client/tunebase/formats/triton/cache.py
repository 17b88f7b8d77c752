"""Triton's `KERNEL.autotune.json`: every config's timing for one key."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tunebase._model.records import JsonObject, Result, Timing
from tunebase._tuners.triton_text import without_defaults
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError

_SUFFIX = ".autotune.json"


def detect(source: InputFile) -> bool:
    return source.head.lstrip().startswith("{") and '"configs_timings"' in source.head


def read(source: InputFile) -> Iterator[LogEntry]:
    values = next((item.value for item in _items(source.quietly()) if item.path == ("key",)), None)
    if not isinstance(values, list):
        raise FormatError("it has no list named key")
    key = key_from_values(values)
    kernel = source.name[: -len(_SUFFIX)] if source.name.lower().endswith(_SUFFIX) else None
    search = LoggedSearch(tuner="triton", default_kernel=kernel)
    for item in _items(source):
        if len(item.path) == 2:
            with source.guard(item):
                members, timings = item.value
                # Another shape comes from a custom `do_bench`, whose statistic is not known.
                if isinstance(timings, list) and len(timings) == 3:
                    search.timing = Timing(statistic="median")
                result = _result(int(item.path[1]), key, members, timings)
                yield LogEntry(search, result, item.number, [values, item.value])


def _items(source: InputFile) -> Iterator[Any]:
    return source.json_items(within=("configs_timings",))


def _result(seq: int, key: JsonObject, members: JsonObject, timings: Any) -> Result[JsonObject]:
    options = {name: value for name, value in members.items() if name not in ("kwargs", "pre_hook")}
    config = without_defaults(members["kwargs"] | options)
    latency_ms, *others = map(timing_ms, timings if isinstance(timings, list) else [timings])
    if not math.isfinite(latency_ms):
        return Result(seq=seq, kernel="", key=key, config=config, status="failed", source_status="inf")
    facts = dict(zip(("p20_ms", "p80_ms"), others, strict=True)) if len(others) == 2 else None
    return Result(seq=seq, kernel="", key=key, config=config, status="ok", latency_ms=latency_ms, facts=facts)


def timing_ms(value: Any) -> float:
    """A timing. Tools that allow no `Infinity` in JSON write numbers as text."""
    with suppress(ValueError, TypeError):
        if not isinstance(value, bool):
            return float(value)
    raise ValueError(f"the timing {value!r:.80} is not a number of milliseconds")


def key_from_values(values: Sequence[Any], names: Sequence[str] = ()) -> JsonObject:
    """From the key arguments' values, then each tensor's dtype. Unknown names become `arg0`, `arg1`, ..."""
    count = len(values)
    while count > len(names) and str(values[count - 1]).startswith("torch."):
        count -= 1
    if count != len(names):
        names = [f"arg{place}" for place in range(count)]
    key = dict(zip(names, values, strict=False))
    return key | {"dtypes": list(values[count:])} if count < len(values) else key
