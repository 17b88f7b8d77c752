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
_HEAT_ROUNDS = 24
_HEAT_BUDGET_MS = 100.0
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
    """Those whose short timing leaves them a chance, the fastest first."""
    ranked = sorted(screened, key=screened.__getitem__)[:_CONTENDERS]
    return [
        candidate
        for place, candidate in enumerate(ranked)
        if place < _MIN_FINALISTS or screened[candidate] <= screened[ranked[0]] * _CONTENDER_REACH
    ]


def final(
    sample: Sampler, field: list[int], baseline: int | None, required: Collection[int] = ()
) -> dict[int, Samples]:
    """Time the best of the field against each other until they are told apart or tie.

    Nobody drops out of the final itself. All its medians come from the same rounds, so a drifting
    clock cannot favour one that stopped early.
    """
    finalists = field if len(field) <= _MIN_FINALISTS else _heat(sample, field)
    finalists = list(dict.fromkeys([*finalists, *required]))
    race = _Race(sample, finalists if baseline is None or baseline in finalists else [*finalists, baseline])
    race.run(1)
    last_round = max(_FINAL_MIN_ROUNDS, min(_FINAL_MAX_ROUNDS, race.rounds_within(_FINAL_BUDGET_MS)))
    race.run_until(min(last_round, _FINAL_SURE_ROUNDS))
    while race.rounds < last_round and not _decided(race.standings(), finalists):
        race.run_until(min(last_round, race.rounds * 3 // 2))
    return race.standings()


def _heat(sample: Sampler, field: list[int]) -> list[int]:
    """Narrow the field on equal terms: the short timings were taken at different times, beside compilers."""
    race = _Race(sample, field)
    race.run(1)
    race.run_until(max(2, min(_HEAT_ROUNDS, race.rounds_within(_HEAT_BUDGET_MS))))
    standings = race.standings()
    ranked = sorted(field, key=lambda candidate: standings[candidate].median)
    reach = standings[ranked[0]].median_bounds()[1]
    rivals = [other for other in ranked[_MIN_FINALISTS:] if standings[other].median_bounds()[0] <= reach]
    return (ranked[:_MIN_FINALISTS] + rivals)[:_MAX_FINALISTS]


def _decided(standings: Mapping[int, Samples], finalists: Collection[int]) -> bool:
    """Whether no other finalist can still be faster than the leader by more than a tie."""
    if not finalists:
        return True
    leader = min(finalists, key=lambda candidate: standings[candidate].median)
    worst_case = standings[leader].median_bounds()[1]
    return all(
        worst_case <= standings[other].median_bounds()[0] * _TIE for other in finalists if other != leader
    )


class _Race:
    """Rounds of one sample each, in a new order every round so that no one always follows the same rival."""

    def __init__(self, sample: Sampler, runners: list[int]) -> None:
        self.rounds = 0
        self._sample = sample
        self._taken: dict[int, list[float]] = {runner: [] for runner in runners}
        self._random = random.Random(0)

    def run(self, rounds: int) -> None:
        runners = list(self._taken)
        order = [runner for _ in range(rounds) for runner in self._random.sample(runners, len(runners))]
        for runner, milliseconds in zip(order, self._sample(order), strict=True):
            self._taken[runner].append(milliseconds)
        self.rounds += rounds

    def run_until(self, rounds: int) -> None:
        if rounds > self.rounds:
            self.run(rounds - self.rounds)

    def rounds_within(self, budget_ms: float) -> int:
        return int(budget_ms / sum(min(taken) + _OVERHEAD_MS for taken in self._taken.values()))

    def standings(self) -> dict[int, Samples]:
        return {runner: Samples(taken) for runner, taken in self._taken.items()}
