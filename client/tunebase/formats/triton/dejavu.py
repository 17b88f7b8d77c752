"""triton-dejavu's `cache.json`: each key's winner. The GPU and versions are only in its path."""

import ast
import math
import re
from collections.abc import Iterator
from typing import Any

from tunebase._model.records import Device, JsonObject, Result, Timing
from tunebase._tuners.triton_text import parse_config, parse_value
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.triton.cache import key_from_values, timing_ms

_VERSION = re.compile(r"(dejavu|triton|torch|cuda|rocm)_(\d[\w.+]*)")
_FUNCTION = re.compile(r":([\w.<>]+)\)$")
_CODE_VERSION = "code_version-"


def detect(source: InputFile) -> bool:
    head = source.head.lstrip()
    return head.startswith("{") and ('"total_bench_time_s"' in head or '"evaluated_configs"' in head)


def read(source: InputFile) -> Iterator[LogEntry]:
    # The timings follow all the winners, so the file is held whole. It has a line or two for each key.
    items = list(source.json_items(within=("cache", "timings")))
    about = {item.path[0]: item.value for item in items if len(item.path) == 1}
    timings = {item.path[1]: item.value for item in items if item.path[:-1] == ("timings",)}
    folders = _own_folders(source)
    search = _search(about, folders)
    function = _FUNCTION.search(str(about.get("signature")))
    kernel = function[1].rpartition(".")[2] if function else ""
    revision = next((name[len(_CODE_VERSION) :] for name in folders if name.startswith(_CODE_VERSION)), None)
    for seq, item in enumerate(item for item in items if item.path[:-1] == ("cache",)):
        with source.guard(item):
            key_text = str(item.path[1])
            latency_ms = _latency(timings.get(key_text))
            result = Result(
                seq=seq,
                kernel=kernel,
                kernel_hash=revision,
                key=key_from_values(_key_values(key_text), about.get("keys") or ()),
                config=parse_config(item.value),
                status="selected" if latency_ms is None else "ok",
                latency_ms=latency_ms,
            )
            yield LogEntry(search, result, item.number, [kernel, key_text, result.config, latency_ms])


def _own_folders(source: InputFile) -> list[str]:
    """The folders from `dejavu_VERSION` down. Those above it are the user's, whatever their names."""
    folders = list(source.path.absolute().parent.parts) if source.path else []
    starts = [place for place, name in enumerate(folders) if re.match(r"dejavu_\d", name)]
    return folders[starts[-1] :] if starts else []


def _search(about: dict[Any, Any], folders: list[str]) -> LoggedSearch:
    gpu = next((name.removeprefix("gpu_") for name in folders if name.startswith("gpu_")), None)
    versions = filter(None, map(_VERSION.fullmatch, folders))
    uses_graphs = (about.get("timings_data") or {}).get("cuda_graphs")
    return LoggedSearch(
        tuner="triton-dejavu",
        device=Device(name=gpu.replace("_", " ")) if gpu else None,
        versions={version[1]: version[2] for version in versions} or None,
        timing=Timing(statistic="median", launch={True: "graph", False: "eager", None: None}[uses_graphs]),
        facts={name: about[name] for name in ("signature", "evaluated_configs") if name in about}
        | {"reports_failures": False, "lists_losers": False},
    )


def _key_values(text: str) -> list[Any]:
    """The values in a printed tuple. Newer releases print each value as a string."""
    try:
        values = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        values = None
    if not isinstance(values, tuple):
        raise ValueError(f"the key {text[:60]!r} is not a tuple of values")
    return [parse_value(value) if isinstance(value, str) else value for value in values]


def _latency(timing: JsonObject | list[float] | float | None) -> float | None:
    values = timing["values"] if isinstance(timing, dict) else timing
    median = next(iter(values), None) if isinstance(values, list) else values
    return median if median is not None and math.isfinite(median := timing_ms(median)) else None
