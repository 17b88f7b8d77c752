"""Turns one Helion search into a run."""

import time
from collections.abc import Sequence
from typing import Any

from tunebase._host.error_status import error_text, status_of
from tunebase._model.identity import canonical_config
from tunebase._model.records import JsonObject, Status
from tunebase._tuners import helion
from tunebase.hooks.core.clock import SearchClock
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.problem import PROBLEM_MEMBERS
from tunebase.hooks.core.session import Session
from tunebase.hooks.helion.problem import cache_facts, environment_of, problem_of, search_space_of


class HelionRecording:
    """Holds neither Helion's search nor an exception, since both lead to tensors."""

    def __init__(self, session: Session, tuner: Any) -> None:
        self._problem = problem_of(tuner)
        self._environment = environment_of(tuner)
        self._metrics = tuner._autotune_metrics
        self._is_checked = bool(tuner.settings.autotune_accuracy_check)
        self._has_many_shapes = hasattr(tuner.args, "cases")
        self._started = time.monotonic()
        self._clock = SearchClock(session, helion.TUNER, self._problem["kernel"])
        self._tested: list[Any] = []
        self._on_trial: JsonObject | None = None
        self._causes: dict[str, JsonObject] = {}  # by config, until its entry comes
        self._recorder = session.runs.begin(
            helion.TUNER,
            self._environment,
            algorithm=type(tuner).__name__,
            facts={"random_seed": tuner.settings.autotune_random_seed},
        )
        with guard("helion"):
            self._recorder.describe(facts=cache_facts(tuner))

    def saw_entry(self, entry: Any) -> None:
        config = helion.config(entry.config.config)
        members = {"config": config, "generation": entry.generation, "compile_s": entry.compile_time}
        if entry.status == "started":
            self._on_trial = members
            return
        self._on_trial = None
        result = self._outcome(entry.status, entry.perf_ms) | members
        cause = self._causes.pop(canonical_config(config), None)
        self._log(result | cause if cause and result["status"] == "failed" else result)

    def saw_error(self, config: Any, error: BaseException | None = None) -> None:
        if error is not None:
            default: Status = "compile_error" if self._on_trial is None else "runtime_error"
            self._note_cause(config, status=status_of(error, default), error=error_text(error))

    def saw_wrong_output(self, config: Any) -> None:
        self._note_cause(config, status="wrong_result", checked=True)

    def saw_retimings(
        self,
        members: Sequence[Any],
        timings: Sequence[float],
        *,
        failure_statuses: Sequence[str | None] | None = None,
        trace_results: Sequence[Any] | None = None,
        **others: Any,
    ) -> None:
        if self._has_many_shapes:  # These may be ratios, or earlier timings once the budget is spent.
            return
        failures = failure_statuses or [None] * len(members)
        readings = timings if trace_results is None else trace_results
        for member, timing, failure, reading in zip(members, timings, failures, readings, strict=True):
            if reading is not None:  # Without a reading, the timing is the earlier one again.
                status = getattr(reading, "status", failure) or "ok"
                result = self._outcome(status, timing, rebenchmark=True)
                self._log(result | {"config": helion.config(member.config.config)})
        self._recorder.runs.unlock_spool()

    def end_batch(self, results: Sequence[Any]) -> None:
        for result in results:
            if result.status == "filtered":
                self._log(self._outcome("filtered", None) | {"config": helion.config(result.config.config)})
            else:
                self._tested.append(result.config)
        self._log_causes_without_entry()

    def abort_batch(self, error: BaseException) -> None:
        members, self._on_trial = self._on_trial, None
        if members and isinstance(error, Exception):
            self._causes.pop(canonical_config(members["config"]), None)
            is_fatal = type(error).__name__ == "TritonUnrecoverableRuntimeError"
            status = "crashed" if is_fatal else status_of(error.__cause__ or error, "runtime_error")
            self._log(members | {"status": status, "error": error_text(error)})
        elif members:
            self._log(members | self._outcome("started", None))
        self._log_causes_without_entry()

    def finish(self, tuner: Any, selected: Any) -> None:
        try:
            if selected is not None:
                self._recorder.describe(facts={"selected": helion.config(selected.config)})
            elapsed_s = time.monotonic() - self._started
            self._recorder.describe(search_space=search_space_of(tuner, self._tested, elapsed_s))
        finally:
            self._clock.stop({name: self._problem.get(name) for name in PROBLEM_MEMBERS}, self._environment)
            self._recorder.finish()

    def _outcome(self, status: str, perf_ms: float | None, *, rebenchmark: bool = False) -> JsonObject:
        outcome = helion.outcome(status, perf_ms, rebenchmark=rebenchmark)
        checked = self._is_checked if outcome.status in ("ok", "wrong_result") else None
        return {**outcome._asdict(), "source_status": status, "checked": checked}

    def _note_cause(self, config: Any, **cause: Any) -> None:
        values = helion.config(config.config)
        self._causes[canonical_config(values)] = {"config": values, **cause}

    def _log_causes_without_entry(self) -> None:
        """Helion logs no entry for a config whose code it could not generate."""
        causes, self._causes = self._causes, {}
        for cause in causes.values():
            self._log({"source_status": "error", **cause})
        self._recorder.runs.unlock_spool()

    def _log(self, result: JsonObject) -> None:
        place = {"generation": self._metrics.num_generations, "elapsed_s": time.monotonic() - self._started}
        self._clock.tick()
        self._recorder.log(**self._problem, **(place | result))
