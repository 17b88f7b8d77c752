"""Inductor's `autotuning_result_json_list.txt`: a JSON line for each template choice."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from tunebase._model.records import Device, JsonObject, Timing
from tunebase._tuners import inductor
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.searches import (
    UNTIMED,
    LoggedChoices,
    TimedChoice,
    dimensions,
    entries_of,
    logged_shape,
    logged_time,
    milliseconds,
)
from tunebase.formats.io.source import InputFile

_TIME = "benchmark_result"
# What every line of one search repeats. It is kept once, in the run's facts.
_OF_THE_SEARCH = (
    "op_name",
    "cuda_device_name",
    "cuda_device_count",
    "input_nodes",
    "autotuning_time",
    "precompile_time",
    "prescreening_time",
)
# The fact that holds the rest of a line as it was written.
_INFO = "info_dict"
_MOST_CHOICES = 50_000


def detect(source: InputFile) -> bool:
    return {"op_name", _TIME} <= source.first_object.keys() or (
        source.head.lstrip().startswith("{") and '"op_name":' in source.head and f'"{_TIME}":' in source.head
    )


def read(source: InputFile) -> Iterator[LogEntry]:
    for logged in _searches(source):
        yield from entries_of(source, "inductor-jsonl", logged)


def _searches(source: InputFile) -> Iterator[LoggedChoices]:
    logged, start = None, 0
    for item in source.json_lines():
        with source.guard(item):
            info = dict(item.value)
            time_ms = milliseconds(info.pop(_TIME))
            shared = {name: info.pop(name) for name in _OF_THE_SEARCH if name in info}
            if logged is None or shared != logged.search.facts or _starts_over(logged, info, time_ms):
                begun = _begin(shared)
                if logged:
                    yield logged
                logged, start = begun, int(item.path[0])
            choice = inductor.template_choice(logged.op, logged.key, info=info)
            choice.facts[_INFO] = info
            logged.timed.append(TimedChoice(int(item.path[0]) - start, item.number, choice, time_ms))
    if logged:
        yield logged


def _starts_over(logged: LoggedChoices, info: JsonObject, time_ms: float) -> bool:
    """Whether this line repeats the search's first. Two Triton templates can differ only in their time."""
    if not logged.timed or info != logged.timed[0].choice.facts[_INFO]:
        return len(logged.timed) >= _MOST_CHOICES
    return time_ms == logged.timed[0].time_ms or "kernel_call_name" in info


def _begin(shared: JsonObject) -> LoggedChoices:
    op, nodes = shared["op_name"], shared["input_nodes"]
    if not isinstance(op, str) or not isinstance(nodes, list):
        raise ValueError("op_name must be text, and input_nodes a list")
    sizes, strides, dtypes, places = (
        [_stated(node, member) for node in nodes] for member in ("size", "stride", "dtype", "device")
    )
    key = inductor.inputs_key(
        op,
        [_dimensions(size) for size in sizes],
        [_dimensions(stride) for stride in strides] if any(strides) else None,
        dtypes if any(dtypes) else None,
    )
    # The log names the host's GPU even for an op that ran on the CPU.
    on_cpu = set(places) - {None} == {"cpu"}
    name = None if on_cpu else shared.get("cuda_device_name")
    # Releases that log prescreening take the minimum on a GPU; those before them may not.
    statistic = "median" if on_cpu else "min" if "prescreening_time" in shared else None
    search = LoggedSearch(
        tuner=inductor.TUNER,
        device=Device(name=name) if name else None,
        timing=Timing(statistic=statistic) if statistic else None,
        facts=shared,
    )
    return LoggedChoices(search, op, key, logged_shape(key["sizes"]))


def _stated(node: JsonObject, member: str) -> Any:
    """A member of an input node, or of the node that it wraps in `data`."""
    while member not in node and "size" not in node and "data" in node:
        node = node["data"]
    return node.get(member)


def _dimensions(value: Any) -> list[Any]:
    return dimensions(value) if isinstance(value, str) else list(value or ())


def write(selection: Selection, file: BinaryIO) -> None:
    for run, results in selection.by_run():
        of_the_run = run.get("facts") or {}
        for result in results:
            time_ms = logged_time(result)
            if (info := (result["facts"] or {}).get(_INFO)) is not None and "input_nodes" in of_the_run:
                shared = {name: of_the_run[name] for name in _OF_THE_SEARCH if name in of_the_run}
                if "autotuning_time" in shared and (run.get("timing") or {}).get("statistic") == "min":
                    shared.setdefault("prescreening_time", None)  # A null fact is not stored.
            else:
                info, shared = _info_of(result), _shared_of(result, of_the_run)
            if time_ms is None:
                selection.skip(UNTIMED)
            elif info is None or shared["input_nodes"] is None:
                selection.skip("neither a template choice nor a tiled matrix product")
            else:
                file.write(f"{json.dumps(info | shared | {_TIME: time_ms})}\n".encode())


def _shared_of(result: JsonObject, of_the_run: JsonObject) -> JsonObject:
    times = {name: of_the_run[name] for name in _OF_THE_SEARCH if "_time" in name and name in of_the_run}
    return dict.fromkeys(_OF_THE_SEARCH) | {
        "op_name": result["kernel"],
        "cuda_device_name": result["device"],
        "input_nodes": _nodes_of(result["key"]),
        **times,
    }


def _nodes_of(key: JsonObject) -> list[JsonObject] | None:
    sizes = key.get("sizes")
    if sizes is None and key.keys() >= {"M", "N", "K"}:
        batch = [key["B"]] if "B" in key else []
        sizes = [[*batch, key["M"], key["K"]], [*batch, key["K"], key["N"]]]
    if not isinstance(sizes, list) or not all(isinstance(size, list) for size in sizes):
        return None
    nodes: list[JsonObject] = [{"name": "", "type": ""} for _ in sizes]
    dtypes = key.get("dtypes", [key["dtype"]] * len(sizes) if "dtype" in key else None)
    for member, values in ("dtype", dtypes), ("stride", key.get("strides")), ("size", sizes):
        for node, value in zip(nodes, values if isinstance(values, list) else (), strict=False):
            node[member] = _as_tuple(value) if isinstance(value, list) else str(value)
    return nodes


def _as_tuple(values: list[Any]) -> str:
    return f"({', '.join(map(str, values))}{',' * (len(values) == 1)})"


def _info_of(result: JsonObject) -> JsonObject | None:
    """The `info_dict()` that would give this config."""
    config = {name.replace("BLOCK_SIZE_", "BLOCK_"): value for name, value in result["config"].items()}
    config.pop("variant", None)
    match config.pop("backend", None):
        case "extern":
            call = {"kernel_call_name": f"extern_kernels.{config['call']}"} if "call" in config else {}
            return {"backend": "extern", **call}
        case "cutlass" if "op" in config:
            return {"backend": "CUDA", "op_conf_name": config["op"], "swizzle": str(config.get("swizzle"))}
        case "subgraph" if "name" in config:
            name = (result["facts"] or {}).get("choice", config["name"])
            return {"backend": "subgraph", "kernel_name": name}
        case "cpp":
            return {"backend": "CPP", "op_type": "unknown"}
        case "triton" if "num_warps" in config:
            return _triton_info((result["facts"] or {}) | config, config)
        case None if config.keys() >= {"BLOCK_M", "BLOCK_N", "BLOCK_K"}:
            return _triton_info(config, config)
    return None


def _triton_info(stated: JsonObject, config: JsonObject) -> JsonObject:
    info = {
        "tile_shape": _as_tuple([stated.get(f"BLOCK_{axis}", -1) for axis in "MKN"]),
        "GROUP_M": stated.get("GROUP_M", stated.get("GROUP_SIZE_M", -1)),
        "allow_tf32": str(stated.get("ALLOW_TF32")),
        "acc_type": str(stated.get("ACC_TYPE")),
    }
    others = {name: value for name, value in config.items() if name not in ("BLOCK_K", "ALLOW_TF32")}
    return others | info | {"backend": "Triton"}
