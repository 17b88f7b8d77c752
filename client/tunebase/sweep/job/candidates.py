"""The two sources of candidates for a key: a search that skips stored results, and the stored finalists."""

import math
import time
from collections.abc import Mapping

from tunebase.sweep.engine.protocols import ExtraFinalist
from tunebase.sweep.job.history import PriorResult
from tunebase.sweep.job.options import SearchBudget
from tunebase.sweep.job.prior_results import PriorResults, stages_of
from tunebase.sweep.search.strategies import SearchStrategy
from tunebase.sweep.spec.space import Config
from tunebase.sweep.worker.messages import CandidateOutcome


class SearchCandidates:
    """Runs a search within its budget. Stored configs use up budget too, so a rerun times nothing new."""

    def __init__(
        self, search: SearchStrategy, prior: PriorResults, budget: SearchBudget, *, is_shard: bool
    ) -> None:
        self.skipped: list[PriorResult] = []
        self._search, self._prior, self._is_shard = search, prior, is_shard
        self._configs_left = budget.configs
        self._deadline = time.monotonic() + (budget.seconds or math.inf)
        self._latencies: dict[int, float | None] = {}
        self._first = [] if prior.baseline is None else [prior.baseline]
        self._has_tried_one = False

    def propose(self, outcomes: Mapping[int, CandidateOutcome]) -> Mapping[int, Config]:
        baseline = self._prior.baseline
        self._latencies.update({each: done.latency_ms for each, done in outcomes.items() if each != baseline})
        fresh, self._first = self._unknown(self._first), []
        while self._configs_left != 0 and not self.time_is_up():
            generation = self._search.propose(self._latencies)[: self._configs_left]
            if self._configs_left is not None:
                self._configs_left -= len(generation)
            if (unknown := self._unknown(generation)) or not generation:
                fresh += unknown
                break
        return {each: self._prior.config(each) for each in fresh}

    def tried(self, candidate: int) -> None:
        self._has_tried_one |= candidate != self._prior.baseline

    def time_is_up(self) -> bool:
        """Whether the time is spent. However short it is, one config is tried."""
        return self._has_tried_one and time.monotonic() >= self._deadline

    def extra_finalists(self, outcomes: Mapping[int, CandidateOutcome]) -> Mapping[int, ExtraFinalist] | None:
        baseline = self._prior.baseline
        is_baseline_untimed = (
            baseline is not None and baseline not in outcomes and not self._prior.of(baseline)
        )
        has_new_timing = is_baseline_untimed or any(outcome.status == "ok" for outcome in outcomes.values())
        # A final that a shard's earlier runs lack is left to the joint final of all shards.
        is_due = has_new_timing or (not self._is_shard and self._prior.lacks_a_final())
        return _stored_finalists(self._prior) if is_due else None

    def _unknown(self, candidates: list[int]) -> list[int]:
        unknown = []
        for candidate in candidates:
            if (stored := self._prior.of(candidate)) is None:
                unknown.append(candidate)
                continue
            self.skipped.append(stored)
            if candidate != self._prior.baseline and not stored.is_copy:
                self._latencies[candidate] = stored.working_ms and (
                    stages_of(stored).screen_ms or stored.working_ms
                )
        return unknown


class StoredFinalists:
    """Screens only `retried`, and then holds a final."""

    def __init__(self, prior: PriorResults, retried: list[int]) -> None:
        self._prior, self._retried = prior, retried

    def propose(self, outcomes: Mapping[int, CandidateOutcome]) -> Mapping[int, Config]:
        return {each: self._prior.config(each) for each in self._retried if each not in outcomes}

    def time_is_up(self) -> bool:
        return False

    def extra_finalists(self, outcomes: Mapping[int, CandidateOutcome]) -> Mapping[int, ExtraFinalist] | None:
        return _stored_finalists(self._prior)


def _stored_finalists(prior: PriorResults) -> dict[int, ExtraFinalist]:
    extra_finalists = prior.finalists()
    if prior.baseline is not None:
        stored = prior.of(prior.baseline)
        if stored is None or stored.status == "ok":
            extra_finalists.setdefault(
                prior.baseline, ExtraFinalist(prior.config(prior.baseline), required=True)
            )
    return extra_finalists
