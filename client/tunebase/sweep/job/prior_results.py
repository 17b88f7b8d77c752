"""What the server's results mean for one key: which configs to skip, and which belong in a final."""

from tunebase._model.identity import config_hash
from tunebase._model.stages import StageLatencies
from tunebase.sweep.engine.protocols import ExtraFinalist
from tunebase.sweep.job.history import PriorResult, ServerRanking
from tunebase.sweep.search.domain import SearchDomain
from tunebase.sweep.spec.plan import SweepPlan
from tunebase.sweep.spec.space import Config

_MAX_FINALISTS = 24
_CRASHES = ("crashed", "timeout")
_INCONCLUSIVE = frozenset({"skipped", "unfinished", "selected", "failed"})


def stages_of(stored: PriorResult) -> StageLatencies:
    if stored.screen_ms is None and stored.final_ms is None:  # an older server gives one latency
        return StageLatencies(*((None, stored.latency_ms) if stored.finalist else (stored.latency_ms, None)))
    return StageLatencies(stored.screen_ms, stored.final_ms)


class PriorResults:
    """The stored results of the domain's configs, and of `baseline` if this job is the one to time it."""

    def __init__(
        self, ranking: ServerRanking, plan: SweepPlan, domain: SearchDomain, baseline: int | None
    ) -> None:
        self.baseline = baseline
        self.is_confirmed = ranking.confirmed
        self.winner_hash = ranking.winner
        self._ranking, self.plan, self._domain = ranking, plan, domain
        # The revision does not cover `run`, so if that raised on every config it may have been mended since.
        ignored = _INCONCLUSIVE if ranking.winner else _INCONCLUSIVE | {"runtime_error"}
        self._by_hash = {
            each.config_hash: each
            for each in ranking.configs
            if each.status not in ignored
            and not (each.status == "ok" and each.checked is False and plan.has_reference)
        }
        settled = list(self._by_hash.values())
        found = zip(domain.find([each.config for each in settled]), settled, strict=True)
        self.by_candidate = {candidate: each for candidate, each in found if candidate is not None}
        if baseline is not None:
            self.of(baseline)
        if not any(each.latency_ms is not None for each in self.by_candidate.values()):
            self._forget_copies()

    def config(self, candidate: int) -> Config:
        return self.plan.configs[candidate] if candidate == self.baseline else self._domain.configs[candidate]

    def of(self, candidate: int) -> PriorResult | None:
        """The candidate's stored result, if it has one that counts."""
        if stored := self._by_hash.get(config_hash(self.config(candidate))) if self._by_hash else None:
            self.by_candidate[candidate] = stored
        return stored

    def crashes(self) -> list[int]:
        return [candidate for candidate, each in self.by_candidate.items() if each.status in _CRASHES]

    def finalists(self) -> dict[int, ExtraFinalist]:
        """The candidates for the next final. The winner, each run's fastest and past finalists must be in it.

        Where none of the configs has been in a final, the screened ones contend for a place.
        """
        timed = self.timed()
        past_finalists = {*[candidate for candidate, each in timed.items() if each.finalist][:_MAX_FINALISTS]}
        required = past_finalists | {candidate for candidate, each in timed.items() if self._leads(each)}
        return {
            candidate: ExtraFinalist(self.config(candidate), stages_of(each).screen_ms, candidate in required)
            for candidate, each in timed.items()
            if candidate in required or not past_finalists
        }

    def can_be_confirmed(self) -> bool:
        """Whether a final could confirm the winner. It cannot if some run's fastest is outside this space."""
        ours = {each.config_hash for each in self.timed().values()}
        return bool(ours) and all(
            each.config_hash in ours for each in self._ranking.configs if self._leads(each)
        )

    def lacks_a_final(self) -> bool:
        """Whether a final is missing: a sweep was stopped, or the finalists have left the space."""
        timed = self.timed().values()
        return any(not each.finalist for each in timed if each.led_a_run) or (
            bool(timed) and not any(each.finalist for each in timed)
        )

    def _forget_copies(self) -> None:
        """Drop the results that borrowed another config's timing, so that their configs are timed."""
        self._by_hash = {identity: each for identity, each in self._by_hash.items() if not each.is_copy}
        self.by_candidate = {number: each for number, each in self.by_candidate.items() if not each.is_copy}

    def timed(self) -> dict[int, PriorResult]:
        """The candidates that have a timing and may win, the fastest first."""
        timed = [
            (milliseconds, candidate)
            for candidate, each in self.by_candidate.items()
            if (milliseconds := each.working_ms) is not None and self.plan.can_win(candidate)
        ]
        return {candidate: self.by_candidate[candidate] for _, candidate in sorted(timed)}

    def _leads(self, stored: PriorResult) -> bool:
        return stored.led_a_run or stored.config_hash == self.winner_hash
