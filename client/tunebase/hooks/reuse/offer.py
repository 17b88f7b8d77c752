"""What the fleet knows of one search, and the candidates that the search is then left with."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import msgspec

from tunebase._model.bundle import Winner
from tunebase._model.identity import canonical_json, config_hash
from tunebase._model.lookup import Winners
from tunebase._model.records import JsonObject
from tunebase._model.searches import Outcome
from tunebase._model.storable import storable
from tunebase.hooks.core import session
from tunebase.hooks.core.guard import guard, warn_once
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.core.settings import JobSettings
from tunebase.hooks.core.summary import SearchOutcome, say

Candidate = TypeVar("Candidate")

# A report has fewer outcomes than the job's last line, and keeps a finer word as its detail.
_REPORTED_AS: dict[SearchOutcome, tuple[Outcome, str | None]] = {
    "reused": ("reused", None),
    "other_method": ("reused", "borrowed"),
    "unknown_method": ("reused", "borrowed"),
    "less_specialized": ("reused", "borrowed"),
    "wider": ("reused", "wider"),
    "predicted": ("predicted", None),
    "missed": ("missed", None),
    "extended": ("missed", "extended"),
    "refused": ("missed", "refused"),
}


@dataclass(frozen=True)
class Shortlist(Generic[Candidate]):
    """The candidates that a search is left with. Call `take` once it is certain to go on with them."""

    candidates: list[Candidate]
    offer: "Offer | None" = None  # set if they are led by the fleet's winner, or by a prediction
    is_decided: bool = False  # There is one, and it is not to be timed.

    @property
    def latency_ms(self) -> float | None:
        return self.offer.winner.latency_ms if self.offer and self.offer.winner else None

    def take(self) -> Self:
        if self.offer:
            self.offer.take(is_timed=not self.is_decided)
        return self


@dataclass(frozen=True)
class Offer:
    """End with `take`, `refuse` or `miss`, which count the search."""

    settings: JobSettings
    tuner: str
    problem: TunerProblem
    winner: Winner | None
    barred: frozenset[str]  # config hashes
    answer: Winners
    spent_s: float  # on asking, and on trying the answer out
    is_wider: bool = False  # The winner is from outside the kernel's list.

    def widened(self, stored: Winner, config: JsonObject) -> "Offer":
        """The offer of one of a winner's wider configs. A sweep has timed it, so nothing more is tried."""
        winner = msgspec.structs.replace(stored, config=config, latency_ms=None, pinned=False)
        return replace(self, winner=winner, is_wider=True)

    @property
    def configs(self) -> list[JsonObject]:
        """The winner or, under a budget, the predictions."""
        return [self.winner.config] if self.winner else self.answer.predicted

    @property
    def count(self) -> int:
        """How many of `configs` the search may go on with."""
        return 1 if self.winner else self.settings.options.budget or 1

    @property
    def may_be_extended(self) -> bool:
        """Whether the job should try what the fleet has not. A job with a budget cannot wait for that."""
        return self.winner is not None and not self.winner.pinned and self.settings.options.budget is None

    def shortlist(
        self,
        candidates: Sequence[Candidate],
        spellings: Callable[[Candidate], list[JsonObject]],
        try_out: Callable[[Candidate], object] | None,
        prepare: Callable[[list[Candidate]], object] = id,
    ) -> Shortlist[Candidate]:
        """The winner and any untried candidates; or the predicted ones; or else all that are not barred.

        `spellings` gives the configs as which a candidate may be stored. `try_out` raises if a candidate
        cannot run, so that a search keeps one that can. `prepare` is told the likely answer first.
        The answer holds the tuner's own objects, so nothing of the fleet's reaches a compiler.
        """
        started = time.monotonic() - self.spent_s
        hashes = hashes_of(candidates, spellings)
        allowed = [place for place, own in enumerate(hashes) if self.barred.isdisjoint(own)]
        place_of = {digest: place for place in reversed(allowed) for digest in hashes[place]}
        digests = [digest for digest in map(config_hash, self.configs) if digest in place_of]
        leaders = list(dict.fromkeys(place_of[digest] for digest in digests))
        untried = set(self.winner.untried) if self.winner and self.may_be_extended else set()
        rivals = [place for place in allowed if untried.issuperset(hashes[place]) and place not in leaders]
        fault = "is not among its configs"
        while leaders:
            left = [candidates[place] for place in leaders[: self.count] + rivals]
            is_decided = not rivals if self.winner else self.settings.options.budget == 0
            prepare(left)
            try:
                if try_out:
                    try_out(left[0])
            except Exception as error:
                fault = f"fails here with {type(error).__name__}"
                del leaders[0]
            else:
                return Shortlist(left, replace(self, spent_s=time.monotonic() - started), is_decided)
        self.refuse(fault)
        return Shortlist([candidates[place] for place in allowed] or list(candidates))

    def take(self, *, is_timed: bool = False) -> None:
        """`is_timed` if other configs still compete."""
        if self.winner is None:
            verb = (
                "times only the configs predicted"
                if is_timed
                else "takes, without timing it, a config predicted"
            )
            news = f"has no winner, and {verb} from {self.answer.basis or 'history'}."
            return self._end("predicted", news, is_timed=is_timed)
        if is_timed:
            return self._end(
                "extended",
                "times its winner against the configs that the fleet has not tried.",
                is_timed=True,
            )
        if self.is_wider:
            return self._end("wider", f"takes the wider config {canonical_json(self.winner.config)}.")
        unknown = (self.problem.specialization or {}).keys() - (self.winner.specialization or {}).keys()
        if self.winner.timing != (own := self.problem.environment.timing or {}):
            return self._end(*_other_timing(self.winner.timing, own), is_warning=True)
        if unknown:
            news = f"takes a winner that was stored without its {', '.join(sorted(unknown))}."
            return self._end("less_specialized", news, is_warning=True)
        return self._end("reused", "takes the fleet's winner.")

    def refuse(self, why: str) -> None:
        """`why` completes "its winner ...", as in "is not among its configs"."""
        if self.winner is None:
            return self.miss()
        if self.is_wider:
            news = f"keeps to its own configs, since its wider one {why}."
        else:
            news = f"is tuned as usual, since its winner {why}."
        return self._end("refused", news, is_timed=True, is_warning=True)

    def miss(self) -> None:
        news = f"has no winner: {self.answer.why or 'nothing like it is stored'}."
        if self.settings.options.budget is not None:
            warn_once(
                "budget",
                f"{self.problem.kernel} is tuned in full despite the budget, since too few timings are "
                "stored to predict its configs. This is not repeated for other such kernels.",
            )
        self._end("missed", news, is_timed=True)

    def _end(
        self, outcome: SearchOutcome, news: str, *, is_timed: bool = False, is_warning: bool = False
    ) -> None:
        if self.settings.options.verbose:
            say(f"{self.problem.kernel} {canonical_json(storable(self.problem.key))} {news}")
        elif is_warning:
            warn_once(f"{self.problem.kernel} {news}", f"{self.problem.kernel} {news}")
        if summary := self.settings.summary:
            summary.count(outcome, self.problem.identity())
        with guard(self.tuner):
            self._report(outcome, news.removesuffix("."), is_timed)

    def _report(self, outcome: SearchOutcome, reason: str, is_timed: bool) -> None:
        # A bundle spares a job any database, so none is opened just to say that the bundle served.
        is_standalone = self.settings.options.bundle and not self.settings.url
        if (is_standalone and not is_timed) or not (capture := session.current()):
            return
        reported, detail = _REPORTED_AS[outcome]
        winner = None if is_timed else self.winner
        capture.runs.searches.decided(
            self.tuner,
            self.problem.identity(),
            self.problem.environment,
            reported,
            reason,
            detail=detail,
            config=winner.config if winner else None,
            latency_ms=winner.latency_ms if winner else None,
            spent_s=None if is_timed else self.spent_s,
        )
        if not is_timed:  # No result follows, which would let it be uploaded.
            capture.runs.unlock_spool()


def _other_timing(winners: Mapping[str, str], own: Mapping[str, str]) -> tuple[SearchOutcome, str]:
    """Two timing methods are known to differ only in a member that both state."""
    theirs, ours = ("/".join(method.values()) for method in (winners, own))
    if any(winners[name] != own[name] for name in winners.keys() & own.keys()):
        return "other_method", f"takes a winner that was timed by another method ({theirs}, not {ours})."
    if not winners:
        return "unknown_method", "takes a winner whose timing method was not recorded."
    here = f"known only as {ours}" if ours else "unknown"
    return "unknown_method", f"takes a winner timed as {theirs}. This job's timing method is {here}."


def hashes_of(
    candidates: Sequence[Candidate], spellings: Callable[[Candidate], list[JsonObject]]
) -> list[list[str]]:
    return [[config_hash(storable(config)) for config in spellings(each)] for each in candidates]
