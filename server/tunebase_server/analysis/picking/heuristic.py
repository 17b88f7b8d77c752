"""The options and the answer of `/v1/heuristic`."""

from typing import NamedTuple

from msgspec import Struct

from tunebase._model.records import JsonObject

# The simplest first.
METHODS = ("single", "set", "tree", "learned")
RULES = ("best", *METHODS)
# A score on a smaller share of the problems is no ground for choosing a rule.
ENOUGH_SHARE = 0.9
# The default goal where the set itself is asked for, to be shipped.
GOAL_OF_SET = 1.05


class HeuristicOptions(NamedTuple):
    rule: str = "best"
    max_configs: int | None = None
    goal: float = 1.1
    depth: int = 3
    model: str | None = None
    rule_version: int = 1


class MethodScore(Struct):
    """Slowdowns are against each problem's best, on the held-out problems where the pick has a timing.

    Those are `scored` of `problems`, which is `share`. `compared` of them have a baseline config, and the
    baseline's slowdowns and the method's `speedup` over it are of those.
    """

    method: str
    timings: int
    geomean: float | None
    worst: float | None
    scored: int
    problems: int
    share: float
    covers_enough: bool
    failed: int
    untried: int
    compared: int
    baseline_geomean: float | None
    baseline_worst: float | None
    speedup: float | None
    configs: list[JsonObject]
    tree: list[str] | None


class Heuristic(Struct):
    """`rule` is that of the `chosen` method, fitted on all problems but those of a held-out `model`."""

    kernel: str
    environment: str
    problems: int
    methods: list[MethodScore]
    chosen: str
    rule: JsonObject
    notes: list[str]
    model: str | None
    fitted_on: int
    goal: float
