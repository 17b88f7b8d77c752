"""A config as its tuner's source code would have it."""

import json
from collections.abc import Collection

from tunebase._heuristic.literals import call, triton_config
from tunebase._model.records import JsonObject

SYNTAXES = {"triton": "triton.Config", "helion": "helion.Config", "inductor": "Inductor", "json": "JSON"}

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
        return call("helion.Config", [], config)
    if syntax == "triton" or (syntax == "inductor" and "backend" not in config and "num_warps" in config):
        return triton_config(config)
    if syntax == "inductor" and _is_gemm(config):
        fields = {name.lower(): config[name] for name in (*_GEMM_FIELDS, "GROUP_M") if name in config}
        return call("GemmConfig", [], fields)
    return json.dumps(config)


def _is_gemm(config: JsonObject) -> bool:
    return config.get("backend") == "triton" and config.keys() - {"backend", "GROUP_M"} == set(_GEMM_FIELDS)
