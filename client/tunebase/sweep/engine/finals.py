"""Who is in a final on one GPU, and what follows from a fault in it."""

from collections.abc import Collection, Mapping

from tunebase._tuning.measure.sampling import contenders
from tunebase.sweep.engine.dispatch import blamed
from tunebase.sweep.engine.supervisor import Lost
from tunebase.sweep.worker.messages import Final, Outcome


class FinalField:
    """`latencies` rank the contenders. `stand_ins` maps each copied candidate to its original."""

    def __init__(
        self,
        key: int,
        latencies: Mapping[int, float],
        stand_ins: Mapping[int, int],
        required: Collection[int] = (),
        baseline: int | None = None,
    ) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self._key = key
        self._latencies = latencies
        self._stand_ins = stand_ins
        self._required = required
        self._baseline = baseline
        self._one_at_a_time = False
        self._retried: set[int] = set()

    def request(self) -> Final | None:
        """The race that is still to be run, without those who have failed."""
        if any(outcome.status == "ok" for outcome in self.outcomes.values()):
            return None
        standing = {each: ms for each, ms in self._latencies.items() if self._stands(each)}
        required = [each for each in self._required if each not in self.outcomes]
        if not standing and not required:
            return None
        baseline = None if self._baseline in self.outcomes else self._baseline
        return Final(self._key, contenders(standing), baseline, self._one_at_a_time, required)

    def take(self, message: object) -> Outcome | None:
        """A fault among interleaved launches has no clear culprit, so that race is run again stepwise."""
        if isinstance(message, Lost):
            if message.candidate is None and not self._one_at_a_time:
                self._one_at_a_time = True
                return None
            if (
                message.candidate is not None
                and message.lacked_memory
                and message.candidate not in self._retried
            ):
                self._retried.add(message.candidate)
                return None
            message = blamed(message)
        if not isinstance(message, Outcome):
            return None
        self.outcomes[message.candidate] = message
        return message

    def _stands(self, candidate: int) -> bool:
        """A copy takes its original's place only if that has failed."""
        original = self._stand_ins.get(candidate)
        return candidate not in self.outcomes and (original is None or original in self.outcomes)
