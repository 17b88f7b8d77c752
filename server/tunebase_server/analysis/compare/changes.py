"""Compares a problem's winner in an old environment with its winner in a new one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tunebase._model.records import JsonObject
from tunebase_server.analysis.compare.common import ratio, relative_speed, usable
from tunebase_server.analysis.measured import EnvironmentFacts, MeasuredProblem

ChangeKind = Literal["broken", "slower", "missing", "same", "faster"]
Advice = Literal["keep", "switch", "retune"]


class WinnerChange(Struct, kw_only=True):
    kernel: str
    key: JsonObject
    old_kernel_hash: str | None
    new_kernel_hash: str | None = None
    old_environment: str
    new_environment: str | None = None
    timing_differs: bool = False
    verdict: ChangeKind = "missing"
    old_ms: float | None
    new_ms: float | None = None
    slowdown: Annotated[float | None, Meta(description="The new winner's latency over the old one's.")] = None
    old_winner_status: Annotated[
        str, Meta(description="On the new side: ok, its failure, banned, untimed or untried.")
    ] = "untried"
    old_winner_ms: float | None = None
    old_winner_cost: Annotated[float | None, Meta(description="Its latency there over the winner's.")] = None
    advice: Advice = "retune"
    old_config: JsonObject
    new_config: JsonObject | None = None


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
    if new.winner is None and any(tried.baseline != "callable" for tried in there.values()):
        found.verdict = "broken"
    if new.winner is None or not new.winner.standing.latency_ms:
        return found

    found.new_ms, found.new_config = new.winner.standing.latency_ms, new.winner.config
    found.slowdown = ratio(found.new_ms, found.old_ms)
    found.verdict = relative_speed(new.winner, old.winner, threshold)
    found.advice = "switch"
    if carried and found.old_winner_status == "ok":
        found.old_winner_ms = carried.standing.latency_ms
        found.old_winner_cost = ratio(found.old_winner_ms, found.new_ms)
        found.advice = "switch" if relative_speed(carried, new.winner, threshold) == "slower" else "keep"
    untried = (t for t in usable(old) if t.baseline != "callable" and t.config_hash not in there)
    if found.verdict == "slower" and any(untried):
        found.advice = "retune"
    return found
