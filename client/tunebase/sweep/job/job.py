"""The steps of a sweep: search each key, hold a joint final where several runs took part, name the winners.

A joint final times the finalists of all runs against each other on one GPU, which confirms the winner.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tunebase._display.values import pairs
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, config_hash, text_hash
from tunebase.sweep.engine.engine import SweepEngine
from tunebase.sweep.engine.protocols import CandidateSource, KeyReport, MissingConfigs, SweepResult
from tunebase.sweep.job.candidates import SearchCandidates, StoredFinalists
from tunebase.sweep.job.coverage import ShardCoverage
from tunebase.sweep.job.history import ServerHistory, ServerLink, ServerRanking
from tunebase.sweep.job.options import JobOptions, SearchBudget
from tunebase.sweep.job.prior_results import PriorResults
from tunebase.sweep.job.progress import JobListener, JobReport
from tunebase.sweep.job.recording import SweepRecorder
from tunebase.sweep.job.winner import choose_winner
from tunebase.sweep.search.domain import EnumeratedDomain, SampledDomain, SearchDomain
from tunebase.sweep.search.shards import Shard
from tunebase.sweep.search.strategies import SEARCHES, SearchSetup
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.worker.messages import CompileRequest
from tunebase.sweep.worker.planner import Planner

_DEFAULT_BUDGET = SearchBudget(configs=100)
# A joint final moves the medians, and can so make a winner of a config that was not in it.
_MAX_JOINT_FINALS = 3
# The `shard` of a run that times finalists while configs are missing.
_PARTIAL = "partial"


class SweepJob:
    """One sweep on one engine. It listens to the engine, and records each result."""

    def __init__(
        self,
        options: JobOptions,
        engine: SweepEngine,
        report: JobReport,
        listener: JobListener,
        server: ServerLink,
    ) -> None:
        description = report.description
        self._options, self._engine, self._report, self._listener = options, engine, report, listener
        self._plan = description.plan
        self._keys = [key for key in self._plan.keys if key.candidates]
        self._planner = Planner(engine.fork_server, options.spec, description.target, options.deadlines)
        self._history = ServerHistory(server, description)
        self._group = options.group or self._default_group()
        needs_a_budget = options.search != "exhaustive" and options.budget == SearchBudget()
        self._budget = _DEFAULT_BUDGET if needs_a_budget else options.budget
        self._coverage = ShardCoverage(self._plan, self._budget, options.shard.count if options.shard else 1)
        self._missing: dict[int, MissingConfigs] = {}  # by key, under --confirm
        self._recording: SweepRecorder
        self._source: CandidateSource | None = None
        self._changed_keys = set(options.changed_keys)  # those that have new results
        self._shared_keys: set[int] = set()  # those with results of other runs too
        self._engine_reports: dict[int, KeyReport] = {}  # the last of each key, with no winner yet

    def close(self) -> None:
        self._planner.close()

    def run(self) -> None:
        options = self._options
        self._engine.turn_to(self._report.description)
        self._listener.began(self._report)
        if options.confirm:
            self._confirm()
            self._hold_joint_finals([key for key in self._keys if not self._missing.get(key.index)])
        elif options.joint_final == "only":
            self._hold_joint_finals(self._keys)
        else:
            self._search()
            if options.shard and options.joint_final == "if_last":
                self._hold_joint_finals_if_last(options.shard)
            elif not options.shard and len(self._report.description.gpus) > 1 and not options.remeasure:
                # By its median over the GPUs' runs, a config can win that was not in the first GPU's final.
                changed = [key for key in self._keys if key.index in self._changed_keys]
                self._hold_joint_finals(changed if self._report.was_delivered else [])
        self._ask_server_for_winners()

    def first_candidates(self) -> list[CompileRequest]:
        """What the search will begin with. A time budget includes compiling, so then only the baseline."""
        options, baseline = self._options, self._plan.baseline
        if options.confirm or options.joint_final == "only" or baseline is None:
            return []
        requests = []
        for key in self._keys:
            if proposed := self._candidates(key, self._ranking(key))[0].propose({}):
                others = [each for each in proposed if each != baseline and self._budget.seconds is None]
                requests.append(CompileRequest(key.index, [baseline, *others]))
        return requests

    def result(self, result: SweepResult) -> None:
        self._recording.record(result)
        self._report.run_id = self._report.run_id or self._recording.recorder.run_id
        self._history.kernel_hash = result.revision.hash  # a first launch can add a kernel to the revision
        self._changed_keys.add(result.key.index)
        if isinstance(self._source, SearchCandidates):
            self._source.tried(result.outcome.candidate)
        self._listener.result(result)

    def warn(self, message: str) -> None:
        self._listener.warn(message)

    def _search(self) -> None:
        options, shard = self._options, self._options.shard
        with self._recording_run(options.search, shard):
            if not options.remeasure:
                self._history.deliver_spool(self._recording.recorder.flush)
            for key in self._keys:
                ranking = self._ranking(key)
                source, prior, limit = self._candidates(key, ranking)
                self._sweep(key, source, prior, limit)
                if shard is None and ranking.configs:
                    self._shared_keys.add(key.index)
                is_unconfirmed = not prior.is_confirmed and prior.can_be_confirmed()
                if is_unconfirmed and shard is None and key.index not in self._changed_keys:
                    self._listener.tell(
                        "  This winner was not timed against the fastest config of every run. Sweep with "
                        "--confirm to do that."
                    )

    def _ranking(self, key: KeyPlan) -> ServerRanking:
        return ServerRanking() if self._options.remeasure else self._history.ranking(key.key)

    def _candidates(
        self, key: KeyPlan, ranking: ServerRanking
    ) -> tuple[SearchCandidates, PriorResults, int | None]:
        """A key's search, what it knows already, and how many configs it will screen at most."""
        options, shard, budget = self._options, self._options.shard, self._budget
        if shard and budget.configs is not None:
            budget = SearchBudget(shard.share_of(budget.configs), budget.seconds)
        domain = self._domain(key, shard)
        prior = PriorResults(ranking, self._plan, domain, self._baseline(shard))
        tried = [each for each in prior.by_candidate if each != prior.baseline]
        suggested = partial(self._history.suggested, key.key, domain)
        search = SEARCHES[options.search](SearchSetup(domain, options.seed, budget.configs, tried, suggested))
        untried = None if self._plan.grid else len(domain.configs) - len(tried)
        limit = min((each for each in (untried, budget.configs) if each is not None), default=None)
        return SearchCandidates(search, prior, budget, is_shard=shard is not None), prior, limit

    def _confirm(self) -> None:
        with self._recording_run("confirm"):
            self._history.deliver_spool(self._recording.recorder.flush)
            self._find_missing()
            self._time_finalists([key for key in self._keys if not self._missing.get(key.index)])
        if partial_keys := [key for key in self._keys if self._missing.get(key.index)]:
            # The server takes no final of a shard as confirming a winner.
            with self._recording_run("confirm", _PARTIAL):
                self._time_finalists(partial_keys)
        if self._history.failure:
            raise TunebaseError(f"--confirm needs the earlier results. {self._history.failure}")
        for key in partial_keys:
            self._listener.warn(
                f"{pairs(key.key)}: nobody timed {self._missing[key.index]}, so no winner is confirmed. "
                "Sweep what is missing, or give --confirm the sweep's --search and --budget."
            )

    def _find_missing(self) -> None:
        priors = [(key, self._prior_of_all_shards(key)) for key in self._keys]
        if split := self._history.last_split():
            count, finished = split
            coverage = ShardCoverage(self._plan, self._budget, count)
            self._missing = {key.index: coverage.missing(key, prior, finished) for key, prior in priors}

    def _time_finalists(self, keys: list[KeyPlan]) -> None:
        for key in keys:
            prior = self._prior_of_all_shards(key)
            if prior.finalists() or prior.crashes():
                self._sweep(key, StoredFinalists(prior, prior.crashes()), prior, len(prior.crashes()))
            elif prior.by_candidate:
                self._keep(KeyReport(key), prior)

    def _ask_server_for_winners(self) -> None:
        """Choose again where other runs count too, so that the table agrees with `tunebase best`."""
        due = self._shared_keys & self._changed_keys if self._report.was_delivered else set()
        for report in list(self._report.keys):
            if report.winner and report.plan.index in due:
                prior = self._prior_of_all_shards(report.plan)
                if prior.by_candidate:  # the server has answered
                    self._keep(self._engine_reports[report.plan.index], prior, server_has_report=True)

    def _hold_joint_finals_if_last(self, shard: Shard) -> None:
        """Hold the joint final of each key that the other shards have finished."""
        if self._report.was_delivered:
            timed = self._budget.seconds is not None or self._options.remeasure
            finished = self._history.finished_shards(str(self._group)) if timed else set()
            others = [Shard(index, shard.count) for index in range(shard.count) if index != shard.index]
            waited_for = [other for other in others if str(other) not in finished]
            ready = [key for key in self._keys if not waited_for or self._is_covered(key, waited_for)]
            self._hold_joint_finals(ready)
            if len(ready) == len(self._keys) and not self._history.failure:
                return
        by_whom = "Run" if self._history.failure else "The last shard to finish does that. You can also run"
        self._listener.tell(
            "These are only this shard's winners, until the finalists of all shards are timed against "
            f"each other. {by_whom} the sweep with "
            "--confirm in place of --shard."
        )

    def _is_covered(self, key: KeyPlan, shards: list[Shard]) -> bool:
        """Whether the server has all that these shards would time."""
        if self._options.remeasure:
            return False
        lacking = self._coverage.lacking(key, self._prior_of_all_shards(key))
        return all(lacking[shard] == 0 for shard in shards)

    def _hold_joint_finals(self, keys: list[KeyPlan]) -> None:
        """Time the finalists of all runs together, on each key whose winner is not confirmed."""
        for attempt in range(_MAX_JOINT_FINALS):
            due = []
            for key in keys:
                prior = self._prior_of_all_shards(key)
                has_new_results = (
                    attempt == 0 and key.index in self._changed_keys and not self._options.confirm
                )
                if (
                    not prior.is_confirmed
                    and prior.finalists()
                    and (has_new_results or prior.can_be_confirmed())
                ):
                    due.append((key, prior))
                elif attempt == 0 and not self._options.confirm and prior.finalists():
                    self._keep(KeyReport(key), prior)
            if not due:
                return
            self._listener.tell("Timing the finalists of all runs against each other.")
            with self._recording_run("confirm"):
                keys = [key for key, prior in due if self._sweep(key, StoredFinalists(prior, []), prior, 0)]

    def _sweep(
        self, key: KeyPlan, source: CandidateSource, prior: PriorResults, expected: int | None
    ) -> bool:
        """Sweep one key, and return whether that was possible."""
        self._source = source
        if isinstance(source, StoredFinalists):
            self._shared_keys.add(key.index)
        self._listener.key_began(key, expected)
        report = self._engine.sweep(key, self, source)
        self._keep(report, prior)
        if isinstance(source, SearchCandidates):
            self._listener.skipped(source.skipped)
        self._listener.key_done(report)
        return report.error is None

    def _keep(self, report: KeyReport, prior: PriorResults, *, server_has_report: bool = False) -> None:
        """Put the key's winner into the job's report. That replaces an earlier winner, but not an error."""
        self._engine_reports[report.plan.index] = report
        report = choose_winner(report, prior, server_has_report=server_has_report)
        known = {number: each.status for number, each in prior.by_candidate.items() if each.status != "ok"}
        report = replace(report, missing=self._missing.get(report.plan.index), known_failures=known)
        by_key = {each.plan.index: each for each in self._report.keys}
        if earlier := by_key.get(report.plan.index):
            report = replace(report, error=report.error or earlier.error)
        self._report.keys[:] = (by_key | {report.plan.index: report}).values()

    @contextmanager
    def _recording_run(self, algorithm: str, shard: Shard | str | None = None) -> Iterator[None]:
        """Record the results of the block as a new run."""
        options, launch = self._options, self._report.description.launch
        facts = {"budget_configs": self._budget.configs, "budget_seconds": self._budget.seconds}
        facts["seed"] = None if algorithm == "exhaustive" else options.seed
        facts = {name: value for name, value in facts.items() if value is not None and algorithm in SEARCHES}
        self._recording = SweepRecorder(
            self._report.description,
            url=options.url,
            token=options.token,
            db=options.db,
            model=options.model or (launch.model if launch else None),
            tags=options.tags,
            group=self._group,
            shard=str(shard) if shard else None,
            algorithm=algorithm,
            **({"facts": {"search": facts}} if facts else {}),
        )
        try:
            yield
        except BaseException:
            self._engine.close()  # the GPU is let go before the wait for the server
            raise
        finally:
            self._report.was_delivered &= self._recording.close()

    def _prior_of_all_shards(self, key: KeyPlan) -> PriorResults:
        return PriorResults(
            self._history.ranking(key.key), self._plan, self._domain(key, None), self._plan.baseline
        )

    def _domain(self, key: KeyPlan, shard: Shard | None) -> SearchDomain:
        owns = partial(self._owns, shard)
        if self._plan.grid is None:
            return EnumeratedDomain(self._plan, key, owns)
        return SampledDomain(self._plan, self._plan.grid, owns, partial(self._planner.allowed, key.index))

    def _baseline(self, shard: Shard | None) -> int | None:
        baseline = self._plan.baseline
        is_ours = baseline is not None and self._owns(shard, config_hash(self._plan.configs[baseline]))
        return baseline if is_ours else None

    def _owns(self, shard: Shard | None, identity: str) -> bool:
        return shard is None or self._coverage.assignment.owner(identity) == shard.index

    def _default_group(self) -> str | None:
        """A group named after the sweep, which is all that shards started by hand have in common."""
        if self._options.shard is None:
            return None
        description = self._report.description
        sweep = [description.kernel, description.revision.hash, self._plan.search_space]
        return f"shards-{text_hash(canonical_json([*sweep, self._options.shard.count]))[:12]}"
