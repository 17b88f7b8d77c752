"""Turns the trials of a Helion search into entries, for the readers of its CSV and its trace.

The two files share no id, but they log the same trials in the same order. So a trial's `seq` is its index in
the search, and its `content` has only the values that both files give. Either file then makes the same run.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tunebase._model.identity import canonical_config, text_hash
from tunebase._model.records import JsonObject, Result
from tunebase._tuners import helion
from tunebase.formats.importing.entries import LogEntry, LoggedSearch

OLD_HEADER = ("timestamp_s", "config_index", "generation", "status", "perf_ms", "compile_time_s", "config")
NEW_HEADER = ("run_id", "timestamp_s", "config_id", *OLD_HEADER[2:])

HEAD_TRIALS = 32
# Events that only the trace has get a `seq` from here on, so that the trials keep the CSV's.
_FIRST_TRACE_ONLY_SEQ = 1_000_000_000
# They are held back for this many trials, so that they do not change the run id.
_TRIALS_BEFORE_TRACE_ONLY = 300


@dataclass(kw_only=True)
class HelionTrial:
    line: int
    config: JsonObject
    status: str
    perf_ms: float | None = None
    compile_s: float | None = None
    generation: int | None = None
    elapsed_s: float | None = None
    measured_at: datetime | None = None
    is_rebenchmark: bool = False
    facts: JsonObject = field(default_factory=dict)
    seq: int = 0

    def __post_init__(self) -> None:
        if self.perf_ms is not None and not helion.is_known_status(self.status):
            raise ValueError(
                f"status {self.status[:40]!r} is unknown to tunebase, which cannot tell whether the timing "
                "is valid"
            )
        self.config_identity = canonical_config(self.config)
        perf = "" if self.perf_ms is None else f"{self.perf_ms:.6f}"
        compiling = "" if self.compile_s is None else f"{self.compile_s:.2f}"
        self.content = f"{self.config_identity} {self.status} {perf} {compiling}"


class HelionProblem(NamedTuple):
    kernel: str
    key: JsonObject
    hash: str | None = None
    source: str | None = None


class FirstTrials(NamedTuple):
    """The first trials of a search. `signature` is the same for its CSV and its trace, and for no other."""

    signature: str
    config_ids: frozenset[str]


def new_search() -> LoggedSearch:
    return LoggedSearch(
        tuner=helion.TUNER,
        timing=helion.timing(),
        has_side_files=True,
        distinguishing_facts=("helion_run_id",),
    )


class HelionSearchLog:
    """Takes a search's trials in order. The first are held until `describe` has named their problem.

    `heads` counts the file's searches by their first trials: a rerun with equal timings is another run.
    """

    def __init__(
        self, heads: Counter[str], describe: Callable[[LoggedSearch, FirstTrials], HelionProblem]
    ) -> None:
        self.search = new_search()
        self.next_seq = 0
        self.started: dict[str, HelionTrial] = {}
        self._heads = heads
        self._describe = describe
        self._problem: HelionProblem | None = None
        self._repeat = 0
        self._trials: list[HelionTrial] = []
        self._trace_only: list[HelionTrial] = []
        self._trace_only_count = 0

    def add(self, trial: HelionTrial) -> Iterator[LogEntry]:
        trial.seq = self.next_seq
        self.next_seq += 1
        if trial.status == "started":
            self.started[trial.config_identity] = trial
        elif start := self.started.pop(trial.config_identity, None):
            said = {"elapsed_s": start.elapsed_s, "compile_s": start.compile_s, **start.facts}
            trial.facts["started"] = {name: said[name] for name in said.keys() - {"config_id"}}
        self._trials.append(trial)
        if self._problem is not None or len(self._trials) == HEAD_TRIALS:
            yield from self._entries(self._trials)

    def add_trace_only(self, trial: HelionTrial) -> Iterator[LogEntry]:
        trial.seq = _FIRST_TRACE_ONLY_SEQ + self._trace_only_count
        self._trace_only_count += 1
        self._trace_only.append(trial)
        if self.next_seq >= _TRIALS_BEFORE_TRACE_ONLY:
            yield from self.finish()

    def finish(self) -> Iterator[LogEntry]:
        yield from self._entries(self._trials)
        yield from self._entries(self._trace_only)

    def _entries(self, trials: list[HelionTrial]) -> Iterator[LogEntry]:
        for trial in trials:
            problem = self._problem or self._problem_of(trials)
            # The source is needed only once.
            self._problem = problem._replace(source=None) if problem.source else problem
            yield LogEntry(self.search, _result(trial, problem), trial.line, [self._repeat, trial.content])
        trials.clear()

    def _problem_of(self, head: list[HelionTrial]) -> HelionProblem:
        digest = text_hash("\n".join(trial.content for trial in head))
        self._repeat = self._heads[digest]
        self._heads[digest] += 1
        ids = frozenset(trial.facts["config_id"] for trial in head if "config_id" in trial.facts)
        return self._describe(self.search, FirstTrials(f"{digest} {self._repeat}", ids))


def _result(trial: HelionTrial, problem: HelionProblem) -> Result[JsonObject]:
    status, stage, latency_ms = helion.outcome(trial.status, trial.perf_ms, rebenchmark=trial.is_rebenchmark)
    return Result(
        seq=trial.seq,
        kernel=problem.kernel,
        kernel_hash=problem.hash,
        kernel_source=problem.source,
        key=problem.key,
        config=trial.config,
        status=status,
        source_status=trial.status,
        stage=stage,
        latency_ms=latency_ms,
        compile_s=trial.compile_s,
        generation=trial.generation,
        elapsed_s=trial.elapsed_s,
        measured_at=trial.measured_at,
        facts=trial.facts or None,
    )
