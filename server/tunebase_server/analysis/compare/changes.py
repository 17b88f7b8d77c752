"""Compares a problem's winner in an old environment with its winner in a new one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunebase._display.shapes import shape_of
from tunebase._model.records import JsonObject
from tunebase._model.stages import StagePair, in_one_stage, on_scale_of
from tunebase_server.analysis.comparable import comparable
from tunebase_server.analysis.compare.common import ProblemLabel, ratio, relative_speed, usable
from tunebase_server.analysis.measured import EnvironmentFacts, MeasuredConfig, MeasuredProblem

ChangeKind = Literal["broken", "slower", "unclear", "missing", "same", "faster"]
Advice = Literal["keep", "switch", "retune", "unclear"]

# Not `out_of_resources`, which tuners expect and pass over, nor `failed`, which may be just that.
_BREAKS = frozenset({"wrong_result", "crashed", "timeout", "runtime_error", "compile_error"})


class WinnerChange(Struct, kw_only=True):
    kernel: str
    key: JsonObject
    specialization: JsonObject | None
    old_kernel_hash: str | None
    new_kernel_hash: str | None = None
    old_environment: str
    new_environment: str | None = None
    timing_differs: bool = False
    verdict: ChangeKind = "missing"
    stage: Annotated[
        Literal["screen", "final"] | None, Meta(description="Of both latencies, if the winners share one.")
    ] = None
    old_ms: float | None
    new_ms: float | None = None
    slowdown: Annotated[float | None, Meta(description="The new winner's latency over the old one's.")] = None
    old_winner_status: Annotated[
        str, Meta(description="On the new side: ok, its failure, banned, untimed or untried.")
    ] = "untried"
    old_winner_ms: float | None = None
    old_winner_cost: Annotated[float | None, Meta(description="Its latency there over the winner's.")] = None
    wrong_configs: Annotated[
        int, Meta(description="The configs that worked on the old side, and now give a wrong result.")
    ] = 0
    advice: Advice = "retune"
    old_config: JsonObject
    new_config: JsonObject | None = None

    @property
    def shape(self) -> JsonObject:
        return shape_of(self.key, self.specialization)

    @property
    def old_winner_broke(self) -> bool:
        return self.old_winner_status in _BREAKS

    @property
    def newest_problem(self) -> ProblemLabel:
        """On the new side, if that has it."""
        return ProblemLabel(
            kernel=self.kernel,
            kernel_hash=self.new_kernel_hash if self.new_environment else self.old_kernel_hash,
            key=self.key,
            specialization=self.specialization,
            environment=self.new_environment or self.old_environment,
        )


def distance(one: EnvironmentFacts, other: EnvironmentFacts) -> tuple[bool, bool, int]:
    packages = one.versions.keys() | other.versions.keys()
    differing = sum(one.versions.get(name) != other.versions.get(name) for name in packages)
    return one.device != other.device, one.timing != other.timing, differing


def change(old: MeasuredProblem, new: MeasuredProblem | None, threshold: float) -> WinnerChange | None:
    """None if the old side has no winner with a timing."""
    if old.winner is None or not old.winner.standing.latency_ms:
        return None
    found = WinnerChange(
        kernel=old.kernel,
        key=old.key,
        specialization=old.specialization,
        old_kernel_hash=old.kernel_hash,
        old_environment=old.environment.label,
        old_ms=old.winner.standing.latency_ms,
        old_config=old.winner.config,
    )
    if new is None:
        return found
    found.new_kernel_hash, found.new_environment = new.kernel_hash, new.environment.label
    found.timing_differs = old.environment.timing != new.environment.timing
    there = {t.config_hash: t for t in new.configs if t.standing.status not in ("skipped", "unfinished")}
    if carried := there.get(old.winner.config_hash):
        status = "banned" if carried.standing.ruling == "ban" else carried.standing.status
        is_untimed = status in ("ok", "selected") and not carried.standing.latency_ms
        found.old_winner_status = "untimed" if is_untimed else status
    worked = [tried.config_hash for tried in usable(old) if tried.baseline != "callable"]
    found.wrong_configs = sum(there[c].standing.status == "wrong_result" for c in worked if c in there)
    none_works = new.winner is None and any(tried.baseline != "callable" for tried in there.values())
    if none_works or found.old_winner_broke or found.wrong_configs:
        found.verdict = "broken"
    if new.winner is None or not new.winner.standing.latency_ms:
        return found

    found.new_config, stages = new.winner.config, comparable(new).stages
    of_new_winner = stages[new.winner.config_hash]
    pair = in_one_stage(of_new_winner, comparable(old).stages[old.winner.config_hash])
    if pair is None:
        return found
    found.stage, found.new_ms, found.old_ms = pair
    found.slowdown = ratio(found.new_ms, found.old_ms)
    speed = _speed(new.winner, old.winner, pair, threshold)
    if found.verdict != "broken":
        found.verdict = speed
    found.advice = "switch"
    if carried and found.old_winner_status == "ok":
        if behind := in_one_stage(stages[carried.config_hash], of_new_winner):
            found.old_winner_cost = ratio(behind.ms, behind.other_ms)
            found.old_winner_ms = on_scale_of(stages[carried.config_hash], of_new_winner, pair.ms)
            lag = _speed(carried, new.winner, behind, threshold) if behind.ms > behind.other_ms else "same"
            found.advice = "switch" if lag == "slower" else "unclear" if lag == "unclear" else "keep"
        else:
            found.old_winner_status = "untimed"
    if speed == "slower" and any(config not in there for config in worked):
        found.advice = "retune"
    return found


def _speed(one: MeasuredConfig, other: MeasuredConfig, latencies: StagePair, threshold: float) -> ChangeKind:
    """A gap that is past the threshold is never `same`, even if noise could explain it."""
    speed = relative_speed(one, other, latencies, threshold)
    is_past = abs(latencies.ms - latencies.other_ms) > threshold * latencies.other_ms
    return "unclear" if speed == "same" and is_past else speed
