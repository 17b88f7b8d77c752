"""Takes an engine through the keys of a job: the search or the confirmation, then the shards' meeting."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, config_hash, text_hash
from tunebase.sweep.engine.engine import Engine
from tunebase.sweep.engine.protocols import Feed, KeyReport, Row
from tunebase.sweep.job.candidates import FinalistsFeed, SearchFeed
from tunebase.sweep.job.history import History, Standings
from tunebase.sweep.job.options import Budget, JobOptions
from tunebase.sweep.job.prior_results import Known
from tunebase.sweep.job.recording import SweepRecorder
from tunebase.sweep.job.run import JobReport, Watcher
from tunebase.sweep.search.domain import Domain, Drawn, Enumerated
from tunebase.sweep.search.shards import Shard, Split
from tunebase.sweep.search.strategies import SEARCHES, Terms
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.worker.planner import Planner

_DEFAULT_BUDGET = Budget(configs=100)
# A meeting moves the medians, and can so make a winner of a config that was not in it.
_MAX_MEETINGS = 3


class Campaign:
    def __init__(self, options: JobOptions, engine: Engine, report: JobReport, watcher: Watcher) -> None:
        introduction = report.introduction
        self._options, self._engine, self._report, self._watcher = options, engine, report, watcher
        self._plan = introduction.plan
        self._keys = [key for key in self._plan.keys if key.candidates]
        self._split = Split(self._plan, options.shard.count if options.shard else 1)
        self._planner = Planner(engine.fork_server, options.spec, introduction.target, options.deadlines)
        self._history = History(options, introduction, (lambda _: None) if options.confirm else watcher.warn)
        self._group = options.group or self._default_group()
        is_open_ended = options.search != "exhaustive" and options.budget == Budget()
        self._budget = _DEFAULT_BUDGET if is_open_ended else options.budget
        self._recording: SweepRecorder
        self._feed: Feed | None = None
        self._changed_keys = set(options.changed_keys)
        self._contested_keys: set[int] = set()  # on which more than one run has a say

    def close(self) -> None:
        self._planner.close()
        self._history.close()

    def run(self) -> None:
        options = self._options
        self._watcher.began(self._report)
        if options.confirm:
            self._confirm()
            self._meet(self._keys)
        elif options.meeting == "only":
            self._meet(self._keys)
        else:
            self._search()
            if options.shard and options.meeting == "if_last":
                self._meet_if_last(options.shard)
            elif not options.shard and len(self._report.introduction.gpus) > 1 and not options.remeasure:
                self._settle_between_gpus()
        self._agree_with_server()

    def row(self, row: Row) -> None:
        self._recording.record(row)
        self._report.run_id = self._report.run_id or self._recording.recorder.run_id
        self._history.kernel_hash = row.revision.hash  # a first launch can bring a kernel to light
        self._changed_keys.add(row.key.index)
        if isinstance(self._feed, SearchFeed):
            self._feed.tried(row.outcome.candidate)
        self._watcher.row(row)

    def warn(self, message: str) -> None:
        self._watcher.warn(message)

    def _search(self) -> None:
        options, shard = self._options, self._options.shard
        budget = self._budget
        if shard and budget.configs is not None:
            budget = Budget(shard.share_of(budget.configs), budget.seconds)
        with self._run(options.search, shard):
            if not options.remeasure:
                self._history.catch_up(self._recording.recorder.flush)
            for key in self._keys:
                standings = Standings() if options.remeasure else self._history.standings(key.key)
                domain = self._domain(key, shard)
                known = Known(standings, self._plan, domain, self._baseline(shard))
                tried = [each for each in known.by_candidate if each != known.baseline]
                suggested = partial(self._history.suggested, key.key, domain)
                search = SEARCHES[options.search](
                    Terms(domain, options.seed, budget.configs, tried, suggested)
                )
                feed = SearchFeed(search, known, budget, is_shard=shard is not None)
                untried = None if self._plan.grid else len(domain.configs) - len(tried)
                limit = min((each for each in (untried, budget.configs) if each is not None), default=None)
                self._sweep(key, feed, known, limit)
                if shard is None and standings.configs:
                    self._contested_keys.add(key.index)
                is_open = not known.is_confirmed and known.can_be_confirmed()
                if is_open and shard is None and key.index not in self._changed_keys:
                    self._watcher.tell("  Its winner has not met every run's fastest. --confirm does that.")

    def _confirm(self) -> None:
        with self._run("confirm"):
            self._history.catch_up(self._recording.recorder.flush)
            for key in self._keys:
                known = self._known_by_all(key)
                if known.finalists() or known.crashes():
                    self._sweep(key, FinalistsFeed(known, known.crashes()), known, len(known.crashes()))
        if self._history.failure:
            raise TunebaseError(f"--confirm needs the earlier results. {self._history.failure}")
        if not self._report.keys:
            raise TunebaseError(
                "There is nothing to confirm: this revision has no finalist in this environment."
            )

    def _settle_between_gpus(self) -> None:
        """By its median over the GPUs' runs, a config can win that was not in the first GPU's final."""
        if self._report.was_delivered:
            self._meet([key for key in self._keys if key.index in self._changed_keys])

    def _agree_with_server(self) -> None:
        """A final knows nothing of other runs, bans or pins, but the table must say what `best` does."""
        due = self._contested_keys & self._changed_keys if self._report.was_delivered else set()
        for report in list(self._report.keys):
            if report.winner and report.plan.index in due:
                known = self._known_by_all(report.plan)
                if known.overrules(report.winner.candidate):
                    self._keep(known.completed(replace(report, winner=None)))

    def _meet_if_last(self, shard: Shard) -> None:
        if self._report.was_delivered:
            timed = self._budget.seconds is not None or self._options.remeasure
            finished = self._history.finished_shards(str(self._group)) if timed else set()
            others = [Shard(index, shard.count) for index in range(shard.count) if index != shard.index]
            waited_for = [other for other in others if str(other) not in finished]
            ready = [key for key in self._keys if not waited_for or self._is_covered(key, waited_for)]
            self._meet(ready)
            if len(ready) == len(self._keys) and not self._history.failure:
                return
        by_whom = "Run" if self._history.failure else "The last shard does that, or run"
        self._watcher.tell(
            f"The winners are this shard's only, until all shards' finalists meet. {by_whom} the sweep with "
            "--confirm in place of --shard."
        )

    def _is_covered(self, key: KeyPlan, shards: list[Shard]) -> bool:
        """Whether the server has all that these shards would time."""
        if self._options.remeasure:
            return False
        known = self._known_by_all(key)
        has = Counter(self._split.owner(each.config_hash) for each in known.by_candidate.values())
        owns = Counter(self._split.owner(config_hash(self._plan.configs[each])) for each in key.candidates)
        for shard in shards:
            limits = [] if self._plan.grid else [owns[shard.index]]
            if self._budget.configs is not None:
                limits.append(shard.share_of(self._budget.configs) + (self._baseline(shard) is not None))
            if not limits or has[shard.index] < min(limits):
                return False
        return True

    def _meet(self, keys: list[KeyPlan]) -> None:
        """Time the finalists of all runs together, on each key whose winner is not confirmed."""
        for attempt in range(_MAX_MEETINGS):
            due = []
            for key in keys:
                known = self._known_by_all(key)
                is_owed = attempt == 0 and key.index in self._changed_keys and not self._options.confirm
                if not known.is_confirmed and known.finalists() and (is_owed or known.can_be_confirmed()):
                    due.append((key, known))
                elif attempt == 0 and not self._options.confirm and known.finalists():
                    self._keep(known.completed(KeyReport(key)))
            if not due:
                return
            self._watcher.tell("Timing the finalists of all runs against each other.")
            with self._run("confirm"):
                keys = [key for key, known in due if self._sweep(key, FinalistsFeed(known, []), known, 0)]

    def _sweep(self, key: KeyPlan, feed: Feed, known: Known, expected: int | None) -> bool:
        self._feed = feed
        if isinstance(feed, FinalistsFeed):
            self._contested_keys.add(key.index)
        self._watcher.key_began(key, expected)
        report = self._engine.sweep(key, self, feed)
        self._keep(known.completed(report))
        if isinstance(feed, SearchFeed):
            self._watcher.skipped(feed.skipped)
        self._watcher.key_done(report)
        return report.error is None

    def _keep(self, report: KeyReport) -> None:
        """A later report of a key replaces the earlier one, but not its error."""
        by_key = {each.plan.index: each for each in self._report.keys}
        if earlier := by_key.get(report.plan.index):
            report.error = report.error or earlier.error
        self._report.keys[:] = (by_key | {report.plan.index: report}).values()

    @contextmanager
    def _run(self, algorithm: str, shard: Shard | None = None) -> Iterator[None]:
        options = self._options
        facts = {"budget_configs": self._budget.configs, "budget_seconds": self._budget.seconds}
        facts["seed"] = None if algorithm == "exhaustive" else options.seed
        facts = {name: value for name, value in facts.items() if value is not None and algorithm in SEARCHES}
        self._recording = SweepRecorder(
            self._report.introduction,
            url=options.url,
            token=options.token,
            db=options.db,
            model=options.model,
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

    def _known_by_all(self, key: KeyPlan) -> Known:
        return Known(
            self._history.standings(key.key), self._plan, self._domain(key, None), self._plan.baseline
        )

    def _domain(self, key: KeyPlan, shard: Shard | None) -> Domain:
        owns = partial(self._owns, shard)
        if self._plan.grid is None:
            return Enumerated(self._plan, key, owns)
        return Drawn(self._plan, self._plan.grid, owns, partial(self._planner.allowed, key.index))

    def _baseline(self, shard: Shard | None) -> int | None:
        baseline = self._plan.baseline
        is_ours = baseline is not None and self._owns(shard, config_hash(self._plan.configs[baseline]))
        return baseline if is_ours else None

    def _owns(self, shard: Shard | None, identity: str) -> bool:
        return shard is None or self._split.owner(identity) == shard.index

    def _default_group(self) -> str | None:
        """Shards that were started by hand have only their sweep in common."""
        if self._options.shard is None:
            return None
        introduction = self._report.introduction
        sweep = [introduction.kernel, introduction.revision.hash, self._plan.search_space]
        return f"shards-{text_hash(canonical_json([*sweep, self._options.shard.count]))[:12]}"
