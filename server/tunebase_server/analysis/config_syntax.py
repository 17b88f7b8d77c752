"""A config as its tuner's source code would have it."""

import json
from collections.abc import Collection
from typing import NamedTuple

from tunebase._heuristic.literals import call, triton_config
from tunebase._model.records import JsonObject
from tunebase_server.analysis.shapes import members_text

SYNTAXES = {"triton": "triton.Config", "helion": "helion.Config", "inductor": "Inductor", "json": "JSON"}

_GEMM_FIELDS = ("BLOCK_M", "BLOCK_N", "BLOCK_K", "num_stages", "num_warps")
# These only say which ready-made kernel or function ran.
_NAMES = {"backend", "call", "callable", "choice", "name", "solution", "template", "variant"}
# Each of these names a kernel of AITER or CUTLASS. The members beside it describe that kernel.
_LIBRARY_NAMES = {"kernelId", "kernelName", "kernelName1", "solidx", "operation", "op"}
# The syntaxes that these tuners' configs can be written in, besides JSON.
_SYNTAXES_OF = {
    "helion": {"helion"},
    "inductor": {"inductor", "triton"},
    **{name: {"triton"} for name in ("triton", "triton-dejavu", "lightllm")},
    "kernel_tuner": set(),
}


class ConfigText(NamedTuple):
    text: str
    # False where a tuner chose a ready-made kernel, such as cuBLAS's, which leaves nothing to paste.
    can_copy: bool


def config_text(config: JsonObject, tuners: Collection[str | None], syntax: str | None = None) -> ConfigText:
    """In the syntax that was asked for, if the config can be written so, or else in its usual one."""
    if not _has_settings(config):
        return ConfigText(members_text(config) or "no settings", False)
    own = _tuner_of(config, tuners)
    if not syntax or (own and syntax not in {"json", *_SYNTAXES_OF[own]}):
        syntax = usual_syntax(tuners, config)
    return ConfigText(config_source(config, syntax), True)


def usual_syntax(tuners: Collection[str | None], config: JsonObject) -> str:
    """The syntax of the config's tuner. Failing that, Triton's if the config has `num_warps`, or JSON."""
    own = _tuner_of(config, tuners)
    if own in SYNTAXES:
        return own
    return "triton" if "num_warps" in config and own != "kernel_tuner" else "json"


def config_source(config: JsonObject, syntax: str) -> str:
    """The config as source code, or as JSON if the syntax cannot express it."""
    if "backend" in config:
        return _template_source(config, syntax)
    if syntax == "helion":
        return call("helion.Config", [], config)
    if syntax == "triton" or (syntax == "inductor" and "num_warps" in config):
        return triton_config(config)
    return json.dumps(config)


def _template_source(config: JsonObject, syntax: str) -> str:
    """Of one of Inductor's template choices. Its backend is no argument of the kernel."""
    settings = {name: value for name, value in config.items() if name != "backend"}
    if config["backend"] == "triton" and settings.keys() - {"GROUP_M"} == set(_GEMM_FIELDS):
        if syntax == "triton":
            return triton_config(settings)
        if syntax == "inductor":
            fields = {name.lower(): config[name] for name in (*_GEMM_FIELDS, "GROUP_M") if name in config}
            return call("GemmConfig", [], fields)
    return json.dumps(config)


def _has_settings(config: JsonObject) -> bool:
    is_of_a_library = "num_warps" not in config and config.keys() & _LIBRARY_NAMES
    return bool(config.keys() - _NAMES) and not is_of_a_library


def _tuner_of(config: JsonObject, tuners: Collection[str | None]) -> str | None:
    """A table or a sweep may hold any tuner's configs, so their members come first."""
    if isinstance(config.get("block_sizes"), list):
        return "helion"
    if "backend" in config:
        return "inductor"
    return next((name for name in _SYNTAXES_OF if name in tuners), None)
