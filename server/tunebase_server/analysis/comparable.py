"""Puts a problem's timings on one scale, so that no report divides a screen by a final."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import median
from typing import Generic, TypeVar

from tunebase._display.values import counted
from tunebase._model.stages import StageLatencies, on_scale_of, with_screens
from tunebase_server.analysis.measured import MeasuredProblem
from tunebase_server.analysis.winners.standing import ConfigSummary

K = TypeVar("K")


class ComparableLatencies(Generic[K]):
    """The latencies of a problem's configs, each held against the best in a stage that both have.

    The best is the winner, unless a pin made it so or some run's fastest beats it within one stage.
    """

    def __init__(
        self, standings: Mapping[K, ConfigSummary], winner: K | None, leaders: Collection[K]
    ) -> None:
        timed = {config: each for config, each in standings.items() if each.latency_ms is not None}
        self.stages = with_screens({c: StageLatencies(s.screen_ms, s.final_ms) for c, s in timed.items()})
        self._allowed = [config for config, each in timed.items() if not each.barred]
        self.best: K | None = None
        self.best_ms = 0.0
        # Configs that share no stage with the best are left out.
        self.latencies: dict[K, float] = {}
        usable = {config: ms for config in self._allowed if (ms := timed[config].latency_ms)}
        if not usable:
            return
        first = winner if winner is not None and winner in usable else min(usable, key=usable.__getitem__)
        latencies = on_one_scale(self.stages, self.stages[first], usable[first])
        rivals = leaders if first == winner and timed[first].ruling != "pin" else usable
        best = min(
            [first, *(c for c in rivals if c in usable and c in latencies)], key=lambda c: latencies.get(c, 0)
        )
        self.best, self.best_ms = best, usable[best]
        self.latencies = (
            latencies if best == first else on_one_scale(self.stages, self.stages[best], usable[best])
        )

    def slowdowns(self, most: float = 1e6) -> dict[K, float]:
        """Of the configs that are not barred, from 1 to `most`. A lucky screen does not beat the best."""
        known = (config for config in self._allowed if config in self.latencies)
        return {config: min(max(self.latencies[config] / self.best_ms, 1), most) for config in known}

    def screen_slowdowns(self, most: float) -> dict[K, float]:
        """Against the fastest screen, if every config has one. Models learn better from this one stage."""
        screens = {config: ms for config in self._allowed if (ms := self.stages[config].screen_ms)}
        if not screens or len(screens) < len(self._allowed):
            return self.slowdowns(most)
        least = min(screens.values())
        return {config: min(latency_ms / least, most) for config, latency_ms in screens.items()}

    def left_out(self) -> int:
        return sum(config not in self.latencies for config in self._allowed) if self.latencies else 0


def comparable(problem: MeasuredProblem) -> ComparableLatencies[str]:
    """By config hash."""
    return ComparableLatencies(
        {each.config_hash: each.standing for each in problem.configs},
        problem.winner.config_hash if problem.winner else None,
        [each.config_hash for each in problem.configs if each.led_a_run],
    )


def on_one_scale(stages: Mapping[K, StageLatencies], best: StageLatencies, best_ms: float) -> dict[K, float]:
    scaled = ((config, on_scale_of(each, best, best_ms)) for config, each in stages.items())
    return {config: latency_ms for config, latency_ms in scaled if latency_ms is not None}


def stages_of_timings(timings: Iterable[tuple[K, str, float]]) -> dict[K, StageLatencies]:
    """From single results, each a config, a stage and a latency. Copied timings are dropped."""
    found: dict[K, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for config, stage, latency_ms in timings:
        if stage != "copied":
            found[config][stage == "final"].append(latency_ms)
    return with_screens(
        {c: StageLatencies(*(median(ms) if ms else None for ms in both)) for c, both in found.items()}
    )


def fastest_of(stages: Mapping[K, StageLatencies]) -> tuple[K, float]:
    """The fastest finalist, or the fastest screen if there was no final, with its latency."""
    finalists = [(config, each.final_ms) for config, each in stages.items() if each.final_ms is not None]
    screened = [(config, each.screen_ms or 0) for config, each in stages.items()]
    return min(finalists or screened, key=lambda each: each[1])


def left_out_note(count: int) -> list[str]:
    verb = "shares" if count == 1 else "share"
    return (
        [
            f"Left out: {counted(count, 'timing')} that {verb} no stage (screen or final) with the best "
            "config, and so cannot be compared with it."
        ]
        if count
        else []
    )
