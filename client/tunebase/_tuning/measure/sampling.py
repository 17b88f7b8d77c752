"""How many samples each config deserves: few when it is far behind, many when it may win."""

import random
from collections.abc import Callable, Collection, Mapping

from tunebase._tuning.measure.statistics import Samples

# Takes one sample of each candidate listed, in that order, and returns them in milliseconds.
Sampler = Callable[[list[int]], list[float]]

_SCREEN_BUDGET_MS = 25.0
_SCREEN_SAMPLES_CLOSE = 9
_SCREEN_SAMPLES_BEHIND = 3
_CLOSE = 1.25
_FAR = 1.5
_COSTLY_MS = 0.2

_CONTENDERS = 24
_CONTENDER_REACH = 1.2
_SHORTLIST_ROUNDS = 24
_SHORTLIST_BUDGET_MS = 100.0
_MIN_FINALISTS = 3
_MAX_FINALISTS = 6
_FINAL_MIN_ROUNDS = 5
_FINAL_SURE_ROUNDS = 48
_FINAL_MAX_ROUNDS = 600
_FINAL_BUDGET_MS = 200.0
_TIE = 1.002
# What a sample costs beside the kernel, mostly the flush.
_OVERHEAD_MS = 0.1


def screen(sample: Sampler, candidate: int, first_call_ms: float, best_ms: float) -> Samples:
    """A short timing. `first_call_ms` is the wall time of the checked call."""
    taken = sample([candidate] * (2 if first_call_ms < 2 * _COSTLY_MS else 1))
    while (more := _samples_deserved(taken, first_call_ms, best_ms) - len(taken)) > 0:
        taken += sample([candidate] * more)
    return Samples(taken)


def _samples_deserved(taken: list[float], first_call_ms: float, best_ms: float) -> int:
    fastest = min(*taken, first_call_ms)  # noise only adds time
    if fastest <= best_ms * _CLOSE:
        wanted = _SCREEN_SAMPLES_CLOSE
    elif fastest < _COSTLY_MS:
        wanted = _SCREEN_SAMPLES_BEHIND
    else:
        # One sample could be an outlier, unless the checked call took about as long.
        confirmed = fastest > best_ms * _FAR and first_call_ms / 2 <= taken[0] <= first_call_ms * _CLOSE
        wanted = 1 if confirmed else 2
    return min(wanted, int(_SCREEN_BUDGET_MS / (fastest + _OVERHEAD_MS)))


def contenders(screened: Mapping[int, float]) -> list[int]:
    """The candidates whose screening leaves them a chance to win, the fastest first."""
    ranked = sorted(screened, key=screened.__getitem__)[:_CONTENDERS]
    return [
        candidate
        for place, candidate in enumerate(ranked)
        if place < _MIN_FINALISTS or screened[candidate] <= screened[ranked[0]] * _CONTENDER_REACH
    ]


def final(
    sample: Sampler,
    candidates: list[int],
    baseline: int | None,
    required: Collection[int] = (),
    effort: float = 1.0,
) -> dict[int, Samples]:
    """Time the fastest candidates against each other until they are told apart or tie.

    `effort` scales the time that it may take. Every finalist is timed in every round, so a drifting
    clock cannot favour one that stopped early.
    """
    finalists = candidates if len(candidates) <= _MIN_FINALISTS else _shortlist(sample, candidates, effort)
    finalists = list(dict.fromkeys([*finalists, *required]))
    timings = _InterleavedRounds(
        sample, finalists if baseline is None or baseline in finalists else [*finalists, baseline]
    )
    timings.run(1)
    last_round = max(
        _FINAL_MIN_ROUNDS, min(_FINAL_MAX_ROUNDS, timings.rounds_within(effort * _FINAL_BUDGET_MS))
    )
    timings.run_until(min(last_round, _FINAL_SURE_ROUNDS))
    while timings.rounds < last_round and not _decided(timings.samples(), finalists):
        timings.run_until(min(last_round, timings.rounds * 3 // 2))
    return timings.samples()


def _shortlist(sample: Sampler, candidates: list[int], effort: float) -> list[int]:
    """Pick the finalists by interleaved rounds, since screenings were taken at different times and loads."""
    timings = _InterleavedRounds(sample, candidates)
    timings.run(1)
    timings.run_until(max(2, min(_SHORTLIST_ROUNDS, timings.rounds_within(effort * _SHORTLIST_BUDGET_MS))))
    samples = timings.samples()
    ranked = sorted(candidates, key=lambda candidate: samples[candidate].median)
    reach = samples[ranked[0]].median_bounds()[1]
    close = [other for other in ranked[_MIN_FINALISTS:] if samples[other].median_bounds()[0] <= reach]
    return (ranked[:_MIN_FINALISTS] + close)[:_MAX_FINALISTS]


def _decided(samples: Mapping[int, Samples], finalists: Collection[int]) -> bool:
    """Whether no other finalist can still be faster than the leader by more than a tie."""
    if not finalists:
        return True
    leader = min(finalists, key=lambda candidate: samples[candidate].median)
    worst_case = samples[leader].median_bounds()[1]
    return all(
        worst_case <= samples[other].median_bounds()[0] * _TIE for other in finalists if other != leader
    )


class _InterleavedRounds:
    """Rounds of one sample each, shuffled so that no candidate always follows the same one."""

    def __init__(self, sample: Sampler, candidates: list[int]) -> None:
        self.rounds = 0
        self._sample = sample
        self._taken: dict[int, list[float]] = {candidate: [] for candidate in candidates}
        self._random = random.Random(0)

    def run(self, rounds: int) -> None:
        candidates = list(self._taken)
        order = [
            candidate for _ in range(rounds) for candidate in self._random.sample(candidates, len(candidates))
        ]
        for candidate, milliseconds in zip(order, self._sample(order), strict=True):
            self._taken[candidate].append(milliseconds)
        self.rounds += rounds

    def run_until(self, rounds: int) -> None:
        if rounds > self.rounds:
            self.run(rounds - self.rounds)

    def rounds_within(self, budget_ms: float) -> int:
        return int(budget_ms / sum(min(taken) + _OVERHEAD_MS for taken in self._taken.values()))

    def samples(self) -> dict[int, Samples]:
        return {candidate: Samples(taken) for candidate, taken in self._taken.items()}
