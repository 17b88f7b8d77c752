"""The options and the answer of `/v1/heuristic`."""

from typing import NamedTuple

from msgspec import Struct

from tunebase._model.records import JsonObject

# The simplest first.
METHODS = ("single", "set", "tree", "learned")
RULES = ("best", "single", "tree", "learned")


class HeuristicOptions(NamedTuple):
    rule: str = "best"
    max_configs: int | None = None
    goal: float = 1.1
    depth: int = 3


class MethodScore(Struct):
    """Slowdowns are against each problem's best, on the held-out problems where the pick has a timing."""

    method: str
    timings: int
    geomean: float | None
    worst: float | None
    scored: int
    failed: int
    untried: int
    configs: list[JsonObject]
    tree: list[str] | None


class Heuristic(Struct):
    """`rule` is that of the `chosen` method, fitted on all problems."""

    kernel: str
    environment: str
    problems: int
    methods: list[MethodScore]
    chosen: str
    rule: JsonObject
    notes: list[str]
