"""What the engine is given to time on one key: a search less what is known, or only the finalists."""

import math
import time
from collections.abc import Mapping

from tunebase.sweep.engine.protocols import Entrant
from tunebase.sweep.job.history import Standing
from tunebase.sweep.job.options import Budget
from tunebase.sweep.job.prior_results import Known
from tunebase.sweep.search.strategies import Search
from tunebase.sweep.spec.space import Config
from tunebase.sweep.worker.messages import Outcome


class SearchFeed:
    """A known config that the search proposes counts against the budget, so the same command adds nothing."""

    def __init__(self, search: Search, known: Known, budget: Budget, *, is_shard: bool) -> None:
        self.skipped: list[Standing] = []
        self._search, self._known, self._is_shard = search, known, is_shard
        self._configs_left = budget.configs
        self._deadline = time.monotonic() + (budget.seconds or math.inf)
        self._latencies: dict[int, float | None] = {}
        self._first = [] if known.baseline is None else [known.baseline]
        self._has_tried_one = False

    def propose(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Config]:
        baseline = self._known.baseline
        self._latencies.update({each: done.latency_ms for each, done in outcomes.items() if each != baseline})
        fresh, self._first = self._unknown(self._first), []
        while self._configs_left != 0 and not self.time_is_up():
            generation = self._search.propose(self._latencies)[: self._configs_left]
            if self._configs_left is not None:
                self._configs_left -= len(generation)
            if (unknown := self._unknown(generation)) or not generation:
                fresh += unknown
                break
        return {each: self._known.config(each) for each in fresh}

    def tried(self, candidate: int) -> None:
        self._has_tried_one |= candidate != self._known.baseline

    def time_is_up(self) -> bool:
        """However short the budget, one config is tried."""
        return self._has_tried_one and time.monotonic() >= self._deadline

    def entrants(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Entrant] | None:
        baseline = self._known.baseline
        is_baseline_owed = baseline is not None and baseline not in outcomes and not self._known.of(baseline)
        has_news = is_baseline_owed or any(outcome.status == "ok" for outcome in outcomes.values())
        # What a shard's earlier runs left open is for the meeting of all shards.
        is_due = has_news or (not self._is_shard and self._known.lacks_a_final())
        return _field(self._known) if is_due else None

    def _unknown(self, candidates: list[int]) -> list[int]:
        unknown = []
        for candidate in candidates:
            if (standing := self._known.of(candidate)) is None:
                unknown.append(candidate)
                continue
            self.skipped.append(standing)
            if candidate != self._known.baseline and not standing.is_copy:
                self._latencies[candidate] = standing.working_ms
        return unknown


class FinalistsFeed:
    """Screens only `retried`, and then holds a final."""

    def __init__(self, known: Known, retried: list[int]) -> None:
        self._known, self._retried = known, retried

    def propose(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Config]:
        return {each: self._known.config(each) for each in self._retried if each not in outcomes}

    def time_is_up(self) -> bool:
        return False

    def entrants(self, outcomes: Mapping[int, Outcome]) -> Mapping[int, Entrant] | None:
        return _field(self._known)


def _field(known: Known) -> dict[int, Entrant]:
    entrants = known.finalists()
    if known.baseline is not None:
        standing = known.of(known.baseline)
        if standing is None or standing.status == "ok":
            entrants.setdefault(known.baseline, Entrant(known.config(known.baseline), required=True))
    return entrants
