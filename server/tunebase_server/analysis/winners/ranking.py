"""Puts all configs of a problem in order, each held against the winner as the choice of a winner holds it."""

from collections.abc import Mapping
from typing import NamedTuple

from tunebase._model.records import FAILURES
from tunebase._model.stages import StageLatencies, in_one_stage, with_screens
from tunebase_server.analysis.winners.standing import ConfigSummary
from tunebase_server.analysis.winners.winner import WinnerDecision, stages_to_compare


class RankedTrial(NamedTuple):
    config_id: int
    config_hash: str
    standing: ConfigSummary
    # None for a config that is barred or has no timing, unless it is the winner.
    rank: int | None
    # In the stage that it shares with the winner, or else in its own.
    latency_ms: float | None
    stage: str | None
    # How much slower than the winner it is in that stage, as a share.
    gap: float | None
    # One of the two has no screen, so that was estimated from its final.
    is_estimated: bool


def ranked(
    standings: Mapping[int, ConfigSummary], hashes: Mapping[int, str], winner: WinnerDecision | None
) -> list[RankedTrial]:
    """The winner, then the others by their gap. Barred configs follow, and then those with no timing."""
    best = winner.config_id if winner else None
    estimated = with_screens({c: StageLatencies(s.screen_ms, s.final_ms) for c, s in standings.items()})
    trials = []
    for config, standing in standings.items():
        latency_ms, gap, is_estimated = standing.latency_ms, None, False
        stage = None if latency_ms is None else "final" if standing.finalist else "screen"
        if best is not None and config != best:
            if pair := in_one_stage(*stages_to_compare(standing, standings[best])):
                stage, latency_ms = pair.stage, pair.ms
            elif pair := in_one_stage(estimated[config], estimated[best]):
                is_estimated = True
            gap = pair.ms / pair.other_ms - 1 if pair and pair.other_ms else None
        elif config == best and latency_ms is not None:
            gap = 0.0
        trials.append(
            RankedTrial(config, hashes[config], standing, None, latency_ms, stage, gap, is_estimated)
        )
    trials.sort(key=lambda trial: (trial.config_id != best, *_order(trial)))
    return [
        trial._replace(rank=place)
        if trial.config_id == best or not (trial.standing.barred or trial.latency_ms is None)
        else trial
        for place, trial in enumerate(trials, 1)
    ]


def _order(trial: RankedTrial) -> tuple[bool, bool, bool, bool, float, str]:
    is_untimed = trial.latency_ms is None
    return (
        is_untimed,
        is_untimed and trial.standing.status in FAILURES,
        trial.standing.barred,
        trial.gap is None,
        (trial.latency_ms or 0) if trial.gap is None else trial.gap,
        trial.config_hash,
    )
