"""Writes a fitted rule as a Python module that needs no tunebase. Stored text enters only as literals."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from tunebase._heuristic.literals import call, literal, triton_config
from tunebase._heuristic.picker import ABSENT
from tunebase._model.errors import TunebaseError

FORMAT = "tunebase-rule"
VERSION = 1
# A rule for generated kernels, whose keys must be described and whose configs clamped.
GENERATED_VERSION = 2

_LINE = 100
_SYNTAXES = {
    "triton": triton_config,
    "helion": lambda config: call("helion.Config", [], config),
    "json": literal,
}
_PICK = '''def pick(**key: Any) -> dict[str, Any]:
    """The config for this key. Members that the rule does not know are ignored."""
'''
_PRUNE = '''def early_config_prune(configs, named_args, **kwargs):
    """For `triton.autotune(prune_configs_by={"early_config_prune": early_config_prune})`.

    Keeps the config that `pick` names. If that cannot be done, it warns and leaves all to be timed.
    """
    key = {**named_args, **kwargs}
    key["dtypes"] = [str(each.dtype) for each in key.values() if hasattr(each, "dtype")]
    if missing := [name for name in _NEEDED if name not in key]:
        warnings.warn(f"All configs are timed, since the kernel has no arguments named {missing}.")
        return configs
    wanted = pick(**key)
    kept = [each for each in configs if all(each.all_kwargs().get(n) == v for n, v in wanted.items())]
    if not kept:
        warnings.warn(f"All configs are timed, since {wanted} is not among them.")
    return kept or configs
'''


def pick_source(rule: Mapping[str, Any], remarks: Sequence[str] = (), syntax: str | None = None) -> str:
    """A set defines `configs`. Any other rule defines `pick`, and with a `syntax` its `configs` too."""
    if rule.get("format") != FORMAT or rule.get("version") not in (VERSION, GENERATED_VERSION):
        raise TunebaseError(
            "The server sent a kind of rule that this client does not know. Upgrade tunebase on this host."
        )
    configs = [each["config"] for each in rule["candidates"]]
    if rule["kind"] == "set":
        syntax = syntax or ("triton" if all("num_warps" in each for each in configs) else "json")
        summary, imports, parts = "A short list of kernel configs to time: `configs`.", [], []
    else:
        summary, parts = "Picks a kernel config with no timing: `pick(**key)`.", _functions(rule)
        used = ["json", "math"] if rule["kind"] == "learned" else []
        used.append("re" if rule["version"] == GENERATED_VERSION else "warnings")
        imports = [
            "from __future__ import annotations\n",
            *(f"import {name}" for name in used),
            "from collections.abc import Mapping" + (", Sequence" if rule["kind"] == "learned" else ""),
            "from typing import Any\n",
        ]
    if syntax:
        imports += [] if syntax == "json" else [f"import {syntax}\n"]
        parts.insert(0, "configs = [\n" + "".join(f"    {_SYNTAXES[syntax](c)},\n" for c in configs) + "]\n")
    # Escaping leaves no line break by which a remark could leave its comment.
    escaped = (each.encode("unicode_escape").decode() for each in remarks)
    comments = "".join(
        f"# {line}\n" for each in escaped for line in textwrap.wrap(each, _LINE, break_on_hyphens=False)
    )
    head = f'"""{summary} Written by `tunebase heuristic`."""\n\n{comments}\n'
    return head + "\n".join([*imports, ""]) + "\n" + "\n\n".join(parts)


def _functions(rule: Mapping[str, Any]) -> list[str]:
    from tunebase._heuristic.tree_source import tested_terms, tree_source

    is_generated = rule["version"] == GENERATED_VERSION
    if rule["kind"] == "tree":
        (body, helpers), terms = tree_source(rule, is_generated), tested_terms(rule)
    else:
        picked = "clamped(_PICKER.pick(described(key)), key)" if is_generated else "_PICKER.pick(key)"
        body, terms = f"    return {picked}\n", rule["key_terms"]
        text = json.dumps(rule, separators=(",", ":"))
        quoted = "".join(f"    {text[start : start + _LINE]!a}\n" for start in range(0, len(text), _LINE))
        helpers = f"{_code_of('picker.py')}\n\n_RULE = (\n{quoted})\n_PICKER = Picker(json.loads(_RULE))\n"
    if is_generated:
        others = _code_of("generated.py")
    else:
        paths = {term["path"] for term in terms if term["default"] != ABSENT}
        needed = [n for n in rule["key_members"] if any(f"{path}.".startswith(f"{n}.") for path in paths)]
        others = f"_NEEDED = {literal(needed)}\n\n\n{_PRUNE}"
    return [part for part in (_PICK + body, others, helpers) if part]


def _code_of(module: str) -> str:
    """All of a module of this package that comes after its imports."""
    source = files(__package__).joinpath(module).read_text(encoding="utf-8")
    return source.split("from typing import Any\n\n", 1)[1]
