"""Converts Helion's statuses, keys and configs, the same way for the hook and for the log readers.

Its search-space report is turned into a run's `search_space` by `helion_space.search_space`.
"""

import ast
import hashlib
import json
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from keyword import iskeyword
from typing import Any, NamedTuple

from tunebase._model.identity import text_hash
from tunebase._model.records import Device, JsonObject, Stage, Status, Timing
from tunebase._model.storable import storable

TUNER = "helion"
STATISTIC = "median"

_STATUSES: dict[str, Status] = {
    "ok": "ok",
    "deduplicated": "ok",
    "started": "unfinished",
    "timeout": "timeout",
    "accuracy_error": "wrong_result",
    "source_rejected": "wrong_result",  # the same code as a config that gave wrong output
    "peer_compilation_fail": "compile_error",
    "filtered": "skipped",
    "skipped": "skipped",
    "selected": "selected",
}
_NAMED_LITERALS = {"inf": math.inf, "nan": math.nan}
_ROCM_NAME = re.compile(r"(.+) (gfx\S+)")


class HelionOutcome(NamedTuple):
    status: Status
    stage: Stage
    latency_ms: float | None


def outcome(status: str, perf_ms: float | None, *, rebenchmark: bool = False) -> HelionOutcome:
    """What one log entry means. `error` names no cause, so it is `failed`, as is any word not yet known."""
    stage: Stage = "copied" if status == "deduplicated" else "final" if rebenchmark else "screen"
    meaning = _STATUSES.get(status, "failed")
    if meaning != "ok":
        return HelionOutcome(meaning, stage, None)
    if perf_ms is None or not math.isfinite(perf_ms):
        return HelionOutcome("failed", stage, None)
    return HelionOutcome("ok", stage, perf_ms)


def is_known_status(status: str) -> bool:
    return status in _STATUSES or status == "error"


def timing() -> Timing:
    """Helion's logs say nothing of cache flushing or graphs, so only the statistic is known."""
    return Timing(statistic=STATISTIC)


def device(hardware: str | None) -> Device | None:
    """The device that Helion calls `hardware`. It calls every kind of H100 `NVIDIA H100`."""
    if not hardware:
        return None
    if rocm := _ROCM_NAME.fullmatch(hardware):
        return Device(name=rocm[1], arch=rocm[2].partition(":")[0])
    return Device(name=hardware)


def revision_hash(kernel_source: str | None) -> str | None:
    """The hash of `KernelMetadata.kernel_source`, whatever block the kernel was defined in."""
    return text_hash(textwrap.dedent(kernel_source)) if kernel_source else None


def key(input_shapes: str | Sequence[Any], dtypes: str | Sequence[Any] | None) -> JsonObject:
    """The key of a search, from its tensors' shapes and dtypes or from Helion's text of those lists."""
    members = {"input_shapes": input_shapes, "dtypes": dtypes}
    return {name: literal_or_text(value) for name, value in members.items() if value not in (None, "")}


def config(values: Mapping[str, Any]) -> JsonObject:
    """A config from `helion.Config.config`, or from the JSON that Helion writes of it."""
    return {name: storable(_as_helion_json(values[name])) for name in sorted(values)}


def parse_config(text: str) -> JsonObject:
    """A config from its `str` or `repr`. Nothing is evaluated. Raises ValueError for other text."""
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if isinstance(call, ast.Call) and not call.args and _dotted_name(call.func).endswith("Config"):
            values: JsonObject = {}
            for argument in call.keywords:
                value = _literal(argument.value)
                values |= {argument.arg: value} if argument.arg else value
            return config(values)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError(f"{text[:60]!r} is not a Helion config, such as Config(block_sizes=[64])")


def config_text(values: Mapping[str, Any]) -> str:
    """A config as Helion prints it. Another tuner's name that Python would refuse goes behind `**`."""
    arguments = (
        f"{name}={value!r}" if name.isidentifier() and not iskeyword(name) else f"**{ {name: value} }"
        for name, value in sorted(values.items())
    )
    return f"Config({', '.join(arguments)})"


def config_id(values: Mapping[str, Any]) -> str:
    """The id that Helion gives a config."""
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def literal_or_text(value: Any) -> Any:
    """A JSON value, in which text that spells a Python list or tuple has become that list."""
    if isinstance(value, str) and value.startswith(("[", "(")):
        try:
            return storable(ast.literal_eval(value))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            pass
    return storable(value)


def _as_helion_json(value: Any) -> Any:
    """Helion's JSON spells infinities, and objects such as dtypes, with `str`."""
    if isinstance(value, list | tuple):
        return [_as_helion_json(item) for item in value]
    if isinstance(value, Mapping):
        return {name: _as_helion_json(member) for name, member in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def _dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    if isinstance(node, ast.Name):
        return node.id
    raise ValueError("not a name")


def _literal(node: ast.expr) -> Any:
    """Like `ast.literal_eval`, and a name, such as `torch.float16` or `inf`, stands for itself."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_literal(operand)
        case ast.Name() | ast.Attribute():
            name = _dotted_name(node)
            return _NAMED_LITERALS.get(name, name)
    return ast.literal_eval(node)
