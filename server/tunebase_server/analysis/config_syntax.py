"""A config as its tuner's source code would have it.

People paste this into programs, and anyone with a write token chose its names and values. So stored text is
written as ASCII literals, and a name stands bare only if it is a plain identifier.
"""

import json
from collections.abc import Collection
from keyword import iskeyword
from typing import Any

from tunebase._model.records import JsonObject

SYNTAXES = {"triton": "triton.Config", "helion": "helion.Config", "inductor": "Inductor", "json": "JSON"}

_TRITON_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_GEMM_FIELDS = ("BLOCK_M", "BLOCK_N", "BLOCK_K", "num_stages", "num_warps")


def usual_syntax(tuners: Collection[str | None], config: JsonObject) -> str:
    """The syntax of the config's tuner. Failing that, Triton's if the config has `num_warps`, or JSON."""
    for name in ("helion", "inductor", "triton"):
        if name in tuners:
            return name
    return "triton" if "num_warps" in config else "json"


def config_source(config: JsonObject, syntax: str) -> str:
    """The config as source code, or as JSON if the syntax cannot express it."""
    if syntax == "helion":
        return _call("helion.Config", [], config)
    if syntax == "triton" or (syntax == "inductor" and "backend" not in config and "num_warps" in config):
        options = {name: config[name] for name in _TRITON_OPTIONS if name in config}
        arguments = {name: value for name, value in config.items() if name not in options}
        return _call("triton.Config", [_literal(arguments)], options)
    if syntax == "inductor" and _is_gemm(config):
        fields = {name.lower(): config[name] for name in (*_GEMM_FIELDS, "GROUP_M") if name in config}
        return _call("GemmConfig", [], fields)
    return json.dumps(config)


def _is_gemm(config: JsonObject) -> bool:
    return config.get("backend") == "triton" and config.keys() - {"backend", "GROUP_M"} == set(_GEMM_FIELDS)


def _call(function: str, arguments: list[str], keywords: JsonObject) -> str:
    spelled = (
        f"{name}={_literal(value)}" if _is_plain(name) else f"**{_literal({name: value})}"
        for name, value in keywords.items()
    )
    return f"{function}({', '.join([*arguments, *spelled])})"


def _is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not iskeyword(name) and name != "__debug__"


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(name)}: {_literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    # JSON's double quotes are the usual style, and mean the same in Python as far as ASCII goes.
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)
