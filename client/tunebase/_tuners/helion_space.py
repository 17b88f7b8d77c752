"""Helion's search-space report as a run's `search_space`.

Members that own sweeps have too, with the same meaning:

    size           how many configs the space holds; absent where Helion does not know
    dimensions     {parameter: [every value it may take]}, for the parameters whose values Helion lists
    rules          [{"reason": text, ...}]: what was ruled out, and why

Helion does not count what a rule removed. Its rules name `parameters` instead, and an `effect`:

    disabled       these parameters are not searched at all
    excluded       the parameter never takes any of `values`
    pinned         the parameter takes only `values`
    narrowed       item `index` of the parameter stays within `range`, ends included
    noted          a restriction that is known only as the text of `reason`

Members of Helion alone:

    cardinalities  {parameter: how many values it may take, or null}, for every parameter searched
    observed       {parameter: [the values that Helion saw tried]}; always empty for a user's own tunable
    tested         how many distinct configs were sent to be timed
    invalid        how many candidates were rejected while being generated
    backend        what Helion compiled for, such as "triton"
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase._tuners.helion import literal_or_text

_BLOCK_RANGE = re.compile(r"block_size\[(\d+)\] autotuner range constrained to \[(\d+), (\d+)\].*")
_PID_TYPES = re.compile(r"pid_type restricted to \[.*?\] \(disabled: (.*)\)", re.DOTALL)
# These only repeat the kernel's number of loops, or a shape constraint.
_RULES_NOTHING_OUT = re.compile(r"\d+ (loop|pid_type)\(s\).*")


def search_space(report: Mapping[str, Any]) -> JsonObject:
    """From `SearchSpaceReport.to_dict()`, or the JSON file of it."""
    dimensions = {dimension["name"]: dimension for dimension in report["dimensions"]}
    size = str(report.get("total_search_space_size"))
    space = {
        "size": int(size) if size.isdecimal() else None,
        "dimensions": {
            name: storable(dimension["possible_values"])
            for name, dimension in dimensions.items()
            if dimension.get("possible_values") is not None
        },
        "rules": [
            *(rule for text in report.get("shape_constraints") or () for rule in _shape_rules(text)),
            *_dimension_rules(dimensions),
            *_disabled_rules(report.get("disabled_features") or []),
        ],
        "cardinalities": {name: each.get("cardinality") or None for name, each in dimensions.items()},
        "observed": {
            name: [literal_or_text(value) for value in dimension.get("observed_values") or ()]
            for name, dimension in dimensions.items()
        },
        "tested": report.get("configs_tested"),
        "invalid": report.get("explored_invalid"),
        "backend": report.get("backend"),
    }
    return {name: value for name, value in space.items() if value is not None}


def _rule(reason: str, effect: str, parameters: list[str], **details: Any) -> JsonObject:
    return {"reason": reason, "effect": effect, "parameters": parameters, **details}


def _shape_rules(text: str) -> Iterator[JsonObject]:
    if block := _BLOCK_RANGE.fullmatch(text):
        index, low, high = map(int, block.groups())
        yield _rule(text, "narrowed", ["block_sizes"], index=index, range=[low, high])
    elif pid_types := _PID_TYPES.fullmatch(text):
        for entry in _split_outside_brackets(pid_types[1]):
            value, _, reason = entry.partition(" (")
            yield _rule(reason[:-1] or "disabled by the kernel", "excluded", ["pid_type"], values=[value])
    else:
        subject = text.partition(" ")[0]
        yield _rule(text, "noted", [subject] if subject.isidentifier() and "_" in subject else [])


def _dimension_rules(dimensions: Mapping[str, Any]) -> Iterator[JsonObject]:
    for name, dimension in dimensions.items():
        reason = dimension.get("constrained_by")
        if not reason or _RULES_NOTHING_OUT.fullmatch(reason):
            continue
        if reason.startswith("pinned"):
            yield _rule(reason, "pinned", [name], values=storable(dimension.get("possible_values")))
        else:
            yield _rule(reason, "noted", [name])


def _disabled_rules(features: list[str]) -> list[JsonObject]:
    """One rule for each reason: hundreds of parameters share the reason that they are another backend's."""
    by_reason: dict[str, list[str]] = {}
    for feature in features:
        name, _, reason = feature.partition(": ")
        by_reason.setdefault(reason, []).append(name)
    return [_rule(reason, "disabled", names) for reason, names in by_reason.items()]


def _split_outside_brackets(text: str) -> Iterator[str]:
    depth = start = 0
    for position, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            yield text[start:position].strip()
            start = position + 1
    yield text[start:].strip()
