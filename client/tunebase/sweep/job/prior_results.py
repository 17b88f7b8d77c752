"""What the server's standings mean for one key of a plan: what to skip, and who belongs in a final."""

from dataclasses import replace

from tunebase._model.identity import config_hash
from tunebase.sweep.engine.protocols import Entrant, KeyReport
from tunebase.sweep.job.history import Standing, Standings
from tunebase.sweep.search.domain import Domain
from tunebase.sweep.spec.plan import Plan
from tunebase.sweep.spec.space import Config
from tunebase.sweep.worker.messages import Outcome

_MAX_FINALISTS = 24
_CRASHES = ("crashed", "timeout")
_SAY_NOTHING = frozenset({"skipped", "unfinished", "selected", "failed"})


class Known:
    """Covers the domain, and `baseline` if that is this job's to time."""

    def __init__(self, standings: Standings, plan: Plan, domain: Domain, baseline: int | None) -> None:
        self.baseline = baseline
        self.is_confirmed = standings.confirmed
        self._standings, self._plan, self._domain = standings, plan, domain
        # The revision does not cover `run`, so if that raised on every config it may have been mended since.
        doubted = _SAY_NOTHING if standings.winner else _SAY_NOTHING | {"runtime_error"}
        self._by_hash = {
            each.config_hash: each
            for each in standings.configs
            if each.status not in doubted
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
        return (
            self._plan.configs[candidate] if candidate == self.baseline else self._domain.configs[candidate]
        )

    def of(self, candidate: int) -> Standing | None:
        if standing := self._by_hash.get(config_hash(self.config(candidate))) if self._by_hash else None:
            self.by_candidate[candidate] = standing
        return standing

    def crashes(self) -> list[int]:
        return [candidate for candidate, each in self.by_candidate.items() if each.status in _CRASHES]

    def finalists(self) -> dict[int, Entrant]:
        """The winner, each run's fastest and the best of earlier finals, who must all be in the next one.

        Where none of the configs has been in a final, the screened ones contend for a place.
        """
        timed = self._timed()
        been = {*[candidate for candidate, each in timed.items() if each.finalist][:_MAX_FINALISTS]}
        required = been | {candidate for candidate, each in timed.items() if self._is_rival(each)}
        return {
            candidate: Entrant(self.config(candidate), each.latency_ms, candidate in required)
            for candidate, each in timed.items()
            if candidate in required or not been
        }

    def can_be_confirmed(self) -> bool:
        """Not if some run's fastest is outside this space."""
        ours = {each.config_hash for each in self._timed().values()}
        return bool(ours) and all(
            each.config_hash in ours for each in self._standings.configs if self._is_rival(each)
        )

    def lacks_a_final(self) -> bool:
        """As after a sweep that was stopped, or once the finalists have been taken out of the space."""
        timed = self._timed().values()
        return any(not each.finalist for each in timed if each.led_a_run) or (
            bool(timed) and not any(each.finalist for each in timed)
        )

    def overrules(self, candidate: int) -> bool:
        """Whether the server lets another config of this space win in its place."""
        timed = self._timed()
        winner = next((each for each in timed if timed[each].config_hash == self._standings.winner), None)
        is_barred = candidate in self.by_candidate and self.by_candidate[candidate].barred
        return is_barred or winner not in (None, candidate)

    def completed(self, report: KeyReport) -> KeyReport:
        """A report of a key that held no final takes its winner and baseline from the standings."""
        failed = {
            each for each, outcome in (report.screened | report.finals).items() if outcome.status != "ok"
        }
        timed = {candidate: each for candidate, each in self._timed().items() if candidate not in failed}
        if report.winner or report.error or not timed:
            return report
        best = min(
            timed,
            key=lambda each: (timed[each].config_hash != self._standings.winner, not timed[each].finalist),
        )
        finals = {
            candidate: Outcome(
                candidate, "ok", each.latency_ms, each.spread_ms, each.samples, bool(each.checked)
            )
            for candidate, each in self.by_candidate.items()
            if candidate in (best, self.baseline) and each.status == "ok"
        }
        configs = report.configs | {candidate: self.config(candidate) for candidate in finals}
        return replace(report, configs=configs, finals=report.finals | finals, winner=finals[best])

    def _forget_copies(self) -> None:
        """Their originals have left the space, so they need timings of their own."""
        self._by_hash = {identity: each for identity, each in self._by_hash.items() if not each.is_copy}
        self.by_candidate = {number: each for number, each in self.by_candidate.items() if not each.is_copy}

    def _timed(self) -> dict[int, Standing]:
        """Those that can win, the fastest first."""
        timed = [
            (milliseconds, candidate)
            for candidate, each in self.by_candidate.items()
            if (milliseconds := each.working_ms) is not None and self._plan.can_win(candidate)
        ]
        return {candidate: self.by_candidate[candidate] for _, candidate in sorted(timed)}

    def _is_rival(self, standing: Standing) -> bool:
        return standing.led_a_run or standing.config_hash == self._standings.winner
