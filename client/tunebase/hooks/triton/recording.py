"""Turns one `triton.autotune` search into a run."""

import math
import statistics
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from tunebase._host.error_status import error_text, status_of
from tunebase._model.records import JsonObject
from tunebase.hooks.core.clock import SearchClock
from tunebase.hooks.core.environment import Facts
from tunebase.hooks.core.guard import guard, hide_our_frames
from tunebase.hooks.core.session import Session
from tunebase.hooks.triton.problem import TritonProblem, values_of

if TYPE_CHECKING:
    from tunebase.hooks.core.runs import HookRecorder

_BENCHMARKERS: dict[str, Facts] = {
    "do_bench": {"cache": "flushed", "launch": "eager"},
    "screen": {"cache": "flushed", "launch": "eager"},
    "do_bench_cudagraph": {"cache": "warm", "launch": "graph"},
}


class TritonRecording:
    def __init__(
        self, session: Session, problem: TritonProblem, configs: list[Any], candidates: list[Any] | None
    ) -> None:
        self._session = session
        self._problem = problem
        self._environment = problem.environment
        self._search_space = _search_space(configs, candidates)
        self._started = time.monotonic()
        self.clock = SearchClock(session, "triton", problem.kernel, len(candidates or ()))
        self._recorder: HookRecorder | None = None
        self._waiting: list[JsonObject] = []

    def record(self, result: JsonObject, timing: Facts | None) -> None:
        """A user's benchmarker shows its method with its first timing, so failures wait for that."""
        now = {"elapsed_s": time.monotonic() - self._started, "measured_at": datetime.now(UTC)}
        self._waiting.append(result | now)
        self.clock.tick(result.get("stage") != "final")
        if result["status"] == "ok" and self._recorder is None:
            self._environment = self._environment._replace(timing=timing)
        if result["status"] == "ok" or self._environment.timing:
            self._write()

    def finish(self) -> None:
        self.clock.stop(self._problem.identity(), self._environment)
        self._write()
        if self._recorder:
            self._recorder.finish()

    def _write(self) -> None:
        problem = self._problem
        while self._waiting:
            result = self._waiting.pop(0)
            self._recorder = self._recorder or self._session.runs.begin(
                "triton",
                self._environment,
                algorithm="exhaustive",
                search_space=self._search_space,
                facts={"arguments": problem.arguments},
            )
            self._recorder.log(
                **problem.identity(),
                kernel_source=problem.revision.source,
                kernel_path=problem.revision.path,
                **result,
            )


class ConfigTiming:
    """One config's timing. Triton drops the compiled kernel and the error, so the first launch is watched.

    That launch compiles, and no benchmarker counts it. The later ones run nothing of ours.
    """

    def __init__(self, recording: TritonRecording, kernel: Any, config: Any, compile_s: float | None) -> None:
        self.timings: Any = None
        self._compile_s = compile_s  # known if another process compiled it
        self._recording = recording
        self._config = config
        self._kernel = kernel
        self._facts: JsonObject = {}
        self._failure: JsonObject | None = None
        self._summaries: list[tuple[Any, list[float], Facts]] = []
        self._is_watching = "run" not in vars(kernel)
        if self._is_watching:
            kernel.run = self._first_launch

    def saw_samples(
        self, benchmarker: str, summary: Any, times: Any, quantiles: Any = None, return_mode: Any = None
    ) -> None:
        statistic = return_mode if quantiles is None else "median" if quantiles[0] == 0.5 else None
        method = {"statistic": statistic} if statistic in ("min", "max", "mean", "median") else {}
        self._summaries.append((_first(summary), list(times), method | _BENCHMARKERS.get(benchmarker, {})))

    def abort(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self._fail(error)
        else:
            self._failure = {"status": "unfinished"}

    def end(self) -> None:
        self._stop_watching()
        result, timing = self._outcome()
        self._recording.record({"config": values_of(self._config), **self._facts, **result}, timing)

    def _first_launch(self, /, *args: Any, **kwargs: Any) -> Any:
        self._stop_watching()
        started = time.perf_counter()
        try:
            binary = self._kernel.run(*args, **kwargs)
        except Exception as error:
            self._fail(error)
            hide_our_frames(error)
            raise
        if hasattr(binary, "metadata"):  # The interpreter compiles nothing.
            self._facts = {
                "compile_s": self._compile_s or time.perf_counter() - started,
                "registers": getattr(binary, "n_regs", None),
                "spills": getattr(binary, "n_spills", None),
                "shared_bytes": getattr(binary.metadata, "shared", None),
            }
        return binary

    def _stop_watching(self) -> None:
        if self._is_watching:
            self._is_watching = False
            vars(self._kernel).pop("run", None)

    def _fail(self, error: Exception) -> None:
        with guard("triton"):
            self._failure = {
                "status": status_of(error, "runtime_error"),
                "source_status": type(error).__name__,
                "error": error_text(error),
            }

    def _outcome(self) -> tuple[JsonObject, Facts | None]:
        latency = math.inf if self.timings is None else float(_first(self.timings))
        if not 0 <= latency < math.inf:
            return self._failure or {"status": "failed", "source_status": str(latency)}, None
        result: JsonObject = {"status": "ok", "latency_ms": latency}
        timing = None
        if isinstance(self.timings, list | tuple) and len(self.timings) == 3:  # the quantiles it asks for
            result["facts"] = {"p20_ms": float(self.timings[1]), "p80_ms": float(self.timings[2])}
            timing = {"statistic": "median"}
        for summary, samples, method in self._summaries:
            if summary == latency:
                result["samples"], timing = len(samples), method
                if len(samples) > 1:
                    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
                    result["spread_ms"] = max(0, high - low)
        return result, timing


def _first(timings: Any) -> Any:
    has_many = isinstance(timings, list | tuple) or getattr(timings, "ndim", 0) > 0
    return timings[0] if has_many else timings


def _search_space(configs: list[Any], candidates: list[Any] | None) -> JsonObject:
    dimensions: dict[str, list[Any]] = {}
    for config in configs:
        for name, value in values_of(config).items():
            if value not in dimensions.setdefault(name, []):
                dimensions[name].append(value)
    removed = 0 if candidates is None else len(configs) - len(candidates)
    rules = [{"reason": "prune_configs_by", "removed": removed}] if removed > 0 else []
    return {"dimensions": dimensions, "size": len(configs), "rules": rules}
