"""Triton's `str(Config)`: `BLOCK_M: 64, num_warps: 4, num_ctas: 1, num_stages: 2, maxnreg: None`."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

# Strings are unquoted and tuples hold commas, so only a comma before `name:` ends a value.
_NEXT_PAIR = re.compile(r",\s*(?=[A-Za-z_]\w*\s*:)")
_PAIR = re.compile(r"([A-Za-z_]\w*)\s*:\s*(.*)", re.DOTALL)
_WORDS = {"none": None, "true": True, "false": False}
_LAUNCH_OPTIONS = ("num_warps", "num_ctas", "num_stages", "maxnreg")
# Some builds print these for every config; zero means that the feature is off.
_OFF_AT_ZERO = frozenset(
    {"num_buffers_warp_spec", "num_consumer_groups", "reg_dec_producer", "reg_inc_consumer"}
)


def parse_value(text: str) -> Any:
    """The JSON value of a Python literal. Anything else, such as `tl.float16`, stays text."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        if text.isdecimal():
            return int(text)
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text), allow_nan=False))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def without_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """A config without the members that Triton builds print when they are not set."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and (name, value) != ("num_ctas", 1) and (value or name not in _OFF_AT_ZERO)
    }


def parse_config(text: str) -> dict[str, Any]:
    """The config that the text names. Raises ValueError if it is not such a text."""
    values = {}
    for piece in _NEXT_PAIR.split(text.strip()):
        pair = _PAIR.fullmatch(piece)
        if pair is None:
            raise ValueError(f"{text[:80]!r} is not a Triton config such as 'XBLOCK: 128, num_warps: 4'")
        values[pair[1]] = parse_value(pair[2])
    return without_defaults(values)


def parse_whole_config(text: str) -> dict[str, Any]:
    """Like `parse_config`, for a line of a log, which may have been wrapped or cut."""
    config = parse_config(text)
    options = {"num_warps": None, "num_stages": None} | config
    if not all(type(options.get(name, 0)) is int for name in _LAUNCH_OPTIONS):
        raise ValueError(f"the config {text[:80]!r} is wrapped or cut short. Import it with its lines whole")
    return config


def config_text(config: Mapping[str, Any]) -> str:
    """The text that Triton prints for a config: kernel arguments first, then the launch options."""
    arguments = {name: value for name, value in config.items() if name not in _LAUNCH_OPTIONS}
    options = {"num_ctas": 1, "maxnreg": None, **config}
    members = arguments | {name: options[name] for name in _LAUNCH_OPTIONS if name in options}
    return ", ".join(
        f"{name}: {tuple(value) if isinstance(value, list) else value}" for name, value in members.items()
    )
