"""Tracks a final on one GPU: which candidates are still in it, and what to do after a fault."""

from collections.abc import Collection, Mapping

from tunebase._tuning.measure.sampling import contenders
from tunebase.sweep.engine.dispatch import outcome_of_loss
from tunebase.sweep.engine.supervisor import ProcessLost
from tunebase.sweep.worker.messages import CandidateOutcome, FinalRequest


class FinalState:
    """`latencies` decide which candidates contend. Those in `required` and the baseline are always timed."""

    def __init__(
        self,
        key: int,
        latencies: Mapping[int, float],
        required: Collection[int] = (),
        baseline: int | None = None,
    ) -> None:
        self.outcomes: dict[int, CandidateOutcome] = {}
        self._key = key
        self._latencies = latencies
        self._required = required
        self._baseline = baseline
        self._one_at_a_time = False
        self._retried: set[int] = set()

    def request(self) -> FinalRequest | None:
        """The next attempt, without the candidates that have failed. None once the final is over."""
        if any(outcome.status == "ok" for outcome in self.outcomes.values()):
            return None
        remaining = {each: ms for each, ms in self._latencies.items() if each not in self.outcomes}
        required = [each for each in self._required if each not in self.outcomes]
        if not remaining and not required:
            return None
        baseline = None if self._baseline in self.outcomes else self._baseline
        return FinalRequest(self._key, contenders(remaining), baseline, self._one_at_a_time, required)

    def take(self, message: object) -> CandidateOutcome | None:
        """Take in a message of the timing process, and return the outcome that it settles, if any."""
        if isinstance(message, ProcessLost):
            candidate = message.candidate
            if candidate is None and not self._one_at_a_time:
                self._one_at_a_time = True  # among interleaved launches, the faulty one cannot be told
                return None
            if candidate is not None and message.lacked_memory and candidate not in self._retried:
                self._retried.add(candidate)
                return None
            message = outcome_of_loss(message)
        if not isinstance(message, CandidateOutcome):
            return None
        self.outcomes[message.candidate] = message
        return message
