"""Stored values as Python source.

Anyone with a write token chose a config's names and values. So stored text is written as ASCII literals, and
a name stands bare only if it is a plain identifier.
"""

import json
from keyword import iskeyword
from typing import Any

from tunebase._model.records import JsonObject

_TRITON_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def triton_config(config: JsonObject) -> str:
    options = {name: config[name] for name in _TRITON_OPTIONS if name in config}
    arguments = {name: value for name, value in config.items() if name not in options}
    return call("triton.Config", [literal(arguments)], options)


def call(function: str, arguments: list[str], keywords: JsonObject) -> str:
    spelled = (
        f"{name}={literal(value)}" if is_plain(name) else f"**{literal({name: value})}"
        for name, value in keywords.items()
    )
    return f"{function}({', '.join([*arguments, *spelled])})"


def is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not iskeyword(name) and name != "__debug__"


def literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(name)}: {literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    # JSON's double quotes are the usual style, and mean the same in Python as far as ASCII goes.
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)
