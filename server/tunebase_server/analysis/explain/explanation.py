"""The answer of `explain`. A trial is one config on one problem, however often it was timed."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tunebase._model.records import JsonObject

Finding = Literal["wins", "ties", "slower", "always_failed", "untimed", "ruled_out", "never_sampled"]


class Exclusion(Struct, frozen=True):
    by: Annotated[str, Meta(description="rule, rewrite, tuner, or space if the space does not list it.")]
    reason: str
    problems: int = 0


class ValueRecord(Struct, kw_only=True):
    """Slowdowns are of the fastest config with the value on a problem, over that problem's winner."""

    value: Any
    finding: Finding
    tried: int
    failed: dict[str, int]
    problems_timed: int
    won: int
    tied: int
    best_slowdown: float | None
    geomean_slowdown: float | None
    worst_slowdown: float | None
    exclusions: list[Exclusion]


class ParameterRecord(Struct, kw_only=True):
    name: str
    importance: Annotated[
        float | None,
        Meta(
            description="The share of the variance of log latency, within problems, that it alone explains."
        ),
    ]
    values: list[ValueRecord]
    values_left_out: int
    fixed: Annotated[
        bool,
        Meta(description="Every declared space allows one value. One sampled value does not prove that."),
    ] = False


class SpaceRule(Struct):
    by: str
    reason: str
    parameters: list[str]
    values: list[Any]
    removed: int | None


class SpaceCoverage(Struct, kw_only=True):
    source: Annotated[
        Literal["declared", "results"],
        Meta(description="With results, the space is taken as the product of the values that were tried."),
    ]
    size: Annotated[int | None, Meta(description="Before rules. It can pass 64 bits.")]
    candidates: Annotated[int | None, Meta(description="Configs left by the rules, summed over problems.")]
    estimated: bool
    tried: int
    covered: float | None
    rules: list[SpaceRule]


class ClosestTrial(Struct):
    key: JsonObject
    config: JsonObject
    config_hash: str
    latency_ms: float
    winner_config: JsonObject
    winner_ms: Annotated[float, Meta(description="Of the same stage as `latency_ms`.")]
    specialization: JsonObject | None


class ValueExplanation(ValueRecord, kw_only=True):
    parameter: str
    summary: str
    evidence: list[str]
    closest: ClosestTrial | None


class CauseRecord(Struct):
    status: str
    cause: Annotated[str, Meta(description="The line that gives the reason, in one of the messages.")]
    results: int


class Explanation(Struct, kw_only=True):
    """The explanation of one kernel revision in one environment."""

    kernel: str | None
    kernel_hash: str | None
    device: str | None
    environment: str
    runs: int
    problems: int
    configs: int
    tried: int
    failed: dict[str, int]
    space: SpaceCoverage
    parameters: Annotated[list[ParameterRecord], Meta(description="The most important first.")]
    verdict: ValueExplanation | None
    causes: Annotated[
        list[CauseRecord], Meta(description="Of failures with a message, the commonest first.")
    ] = []
    runs_hiding_failures: Annotated[int, Meta(description="Their source does not report failures.")] = 0
    runs_hiding_losers: Annotated[int, Meta(description="Their source lists only the fastest configs.")] = 0


class Explanations(Struct):
    items: list[Explanation]
    notes: Annotated[list[str], Meta(description="What was left out, if anything, and why.")]
