"""Reads the module that Inductor writes for one Triton kernel, without running it."""

import ast
import warnings
from contextlib import suppress
from typing import Any, NamedTuple


class KernelModule(NamedTuple):
    name: str
    function: str  # its text, from `def` onwards
    heuristic: str  # the decorator's name, such as "persistent_reduction"
    size_hints: Any
    signature: dict[Any, Any]
    # The plain members of `inductor_meta`, `triton_meta` and its device, with the name of the reduction hint.
    meta: dict[str, Any]


def read_module(module: str, name: str | None = None) -> KernelModule:
    """The function of this name, or the last one. Raises SyntaxError, LookupError or ValueError."""
    with warnings.catch_warnings(action="ignore"):
        functions = [node for node in ast.parse(module).body if isinstance(node, ast.FunctionDef)]
    function = {node.name: node for node in functions}[name] if name else functions[-1]
    calls = [each for each in function.decorator_list if isinstance(each, ast.Call)]
    options = {member: value for call in calls for member, value in _members(call).items()}
    of_triton = _members(options.get("triton_meta"))
    meta = {}
    stated = _members(of_triton.get("device")) | of_triton | _members(options.get("inductor_meta"))
    for member, value in stated.items():
        with suppress(ValueError, TypeError):
            meta[member] = ast.literal_eval(value)
    if isinstance(hint := options.get("reduction_hint"), ast.Attribute):
        meta["reduction_hint"] = hint.attr
    return KernelModule(
        function.name,
        "\n".join(module.split("\n")[function.lineno - 1 : function.end_lineno]),
        getattr(calls[0].func, "attr", "") if calls else "",
        ast.literal_eval(options["size_hints"]) if "size_hints" in options else None,
        dict(ast.literal_eval(of_triton["signature"])) if "signature" in of_triton else {},
        meta,
    )


def _members(node: ast.expr | None) -> dict[str, ast.expr]:
    """The items of a dict, or the keywords of a call."""
    if isinstance(node, ast.Call):
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    if isinstance(node, ast.Dict):
        items = zip(node.keys, node.values, strict=True)
        return {str(name.value): value for name, value in items if isinstance(name, ast.Constant)}
    return {}
