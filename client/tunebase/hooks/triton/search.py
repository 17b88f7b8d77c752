"""Decides what one `triton.autotune` search does: reuse a winner, tune fast, or time as ever and record."""

import math
from typing import Any

from tunebase.hooks.core.compiler import current_compiler, warn_of_fallback
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.session import Session
from tunebase.hooks.reuse import current_reuse
from tunebase.hooks.triton import watching
from tunebase.hooks.triton.problem import arguments_of, key_of, problem_of
from tunebase.hooks.triton.recording import TritonRecording
from tunebase.hooks.triton.reuse import launch_once, spellings_of
from tunebase.hooks.triton.watching import Bench


class TritonSearch:
    """It holds neither the tuner nor its tensors, which must be freed when they would have been.

    `candidates` is None if the tuner did not say which configs it will time.
    """

    def __init__(
        self, capture: Session, tuner: Any, keywords: dict[str, Any], candidates: list[Any] | None
    ) -> None:
        self.winner: Any = None  # the config that is taken untimed
        self._winner_ms = math.nan
        self._capture = capture
        self._problem = problem_of(tuner, keywords)
        self._candidates = candidates or []
        self._left = len(self._candidates) or math.inf
        self._recording = TritonRecording(capture, self._problem, tuner.configs, candidates)
        self._timings: dict[int, Any] | None = None  # those of a fast search, by the config's id
        self._fast = None
        if candidates and (compiler := current_compiler("triton")):
            from tunebase.hooks.triton import fast

            self._fast = fast.FastSearch(compiler, self._recording) if fast.can_be_fast(tuner) else None

    def narrow(self, tuner: Any, keywords: dict[str, Any], bench: Bench) -> list[Any]:
        """The candidates that are still worth a look, given what the fleet knows."""

        def prepare(configs: list[Any]) -> None:
            if self._fast and len(configs) > 1:
                self._fast.compile(tuner, bench, configs)

        def try_out(config: Any) -> None:
            if self._fast:
                self._fast.wait_for(config)
            launch_once(tuner, bench, config, keywords)

        if reuse := current_reuse("triton"):
            left = reuse.shortlist(self._problem, self._candidates, spellings_of, try_out, prepare).take()
            self._candidates, self._left = left.candidates, len(left.candidates)
            if left.is_decided:
                self.winner, self._winner_ms = left.candidates[0], left.latency_ms or math.nan
        return self._candidates

    def goes_on_with(self, capture: Session, tuner: Any, keywords: dict[str, Any]) -> bool:
        is_same = self._problem.key == key_of(tuner, arguments_of(tuner, keywords))
        return is_same and self._left > 0 and capture is self._capture

    def bench(self, tuner: Any, config: Any, bench: Bench, *, is_for_triton: bool) -> Any:
        """Answers the tuner's call for one config's timings."""
        self._left -= 1
        try:
            if config is self.winner:
                # Triton only takes the minimum. Other tuners may keep what they get, so theirs is real.
                return [self._winner_ms] * 3 if is_for_triton else bench(tuner, config)
            if self._timings is None:  # Only now is it certain that no cache has answered.
                self._timings = self._search_fast(tuner, bench, is_for_triton=is_for_triton)
            if id(config) in self._timings:
                return self._timings[id(config)]
            if self._fast:
                return self._fast.time(tuner, bench, config)
            return watching.time_and_record(self._recording, tuner, config, bench)
        except BaseException:
            self._left = 0
            raise
        finally:
            if self._left == 0:
                self.finish()

    def finish(self) -> None:
        self._left, self._fast = 0, None
        with guard("triton"):
            self._recording.finish()

    def _search_fast(self, tuner: Any, bench: Bench, *, is_for_triton: bool) -> dict[int, Any]:
        """Starts every compilation. It also takes the timings, unless the kernel has its own benchmarker.

        A subclass that calls `_bench` itself may pass other arguments for each config, or keep the timings.
        """
        if self._fast:
            from tunebase.hooks.triton import fast

            try:
                self._fast.compile(tuner, bench, self._candidates)
                if is_for_triton and (timer := fast.timer_for(tuner)):
                    return self._fast.screen_and_final(tuner, bench, self._candidates, timer)
            except Exception as error:  # If it is the kernel's, the usual search raises it again.
                self._fast = None
                warn_of_fallback(error)
        return {}
