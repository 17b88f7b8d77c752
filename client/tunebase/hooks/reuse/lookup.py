"""Tells a hook what the fleet knows of a search: its winner, what is barred, and what is still untried.

A tuner with a list of candidates calls `shortlist`. One that makes up configs as it goes calls `find`, and
checks the offer against what its kernel accepts. Both are called inside `guard`, before any timing.
"""

import functools
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Generic, Self, TypeVar

from tunebase._http.destination import Destination
from tunebase._model.bundle import Winner
from tunebase._model.identity import canonical_json, config_hash, environment_device, environment_versions
from tunebase._model.lookup import Winners, WinnersRequest
from tunebase._model.records import MAX_RESULTS, JsonObject
from tunebase._model.storable import storable
from tunebase.hooks.core.guard import warn_once
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.core.session import Session
from tunebase.hooks.core.settings import JobSettings
from tunebase.hooks.core.summary import SearchOutcome, say, summary_in
from tunebase.hooks.reuse.sources import BundleSource, NoSource, ServerSource

Candidate = TypeVar("Candidate")


@dataclass
class Offer:
    """What the fleet knows of one problem. End with `take`, `refuse` or `miss`, which count the search."""

    reuse: "Reuse"
    problem: TunerProblem
    winner: Winner | None
    barred: frozenset[str]  # config hashes
    why: str | None = None  # if there is no winner

    def take(self, untried: int = 0) -> None:
        """`untried` is how many configs, or further searches, compete with the winner."""
        assert self.winner is not None
        if untried:
            return self._end("extended", "times its winner against what the fleet has not tried.")
        if self.winner.timing != (self.problem.environment.timing or {}):
            method = "/".join(self.winner.timing.values()) or "unknown"
            news = f"takes a winner of another timing method ({method}), on the same GPU and versions."
        elif (
            unknown := (self.problem.specialization or {}).keys() - (self.winner.specialization or {}).keys()
        ):
            news = f"takes a winner that was stored without its {', '.join(sorted(unknown))}."
        else:
            return self._end("reused", "takes the fleet's winner.")
        return self._end("borrowed", news, is_warning=True)

    def refuse(self, why: str) -> None:
        """`why` completes "its winner ...", as in "is not among its configs"."""
        self._end("refused", f"is tuned as usual, since its winner {why.rstrip('.')}.", is_warning=True)

    def miss(self) -> None:
        self._end("missed", f"has no winner: {self.why or 'nothing like it is stored'}.")

    def _end(self, outcome: SearchOutcome, news: str, *, is_warning: bool = False) -> None:
        settings = self.reuse.settings
        if settings.options.verbose:
            say(f"{self.problem.kernel} {canonical_json(storable(self.problem.key))} {news}")
        elif is_warning:
            warn_once(f"{self.problem.kernel} {news}", f"{self.problem.kernel} {news}")
        summary_in(settings.folder).count(outcome)


@dataclass(frozen=True)
class Shortlist(Generic[Candidate]):
    """The candidates that a search is left with. Call `take` once it is certain to go on with them."""

    candidates: list[Candidate]
    offer: Offer | None = None  # set if the first candidate is the fleet's winner

    @property
    def is_decided(self) -> bool:
        """Whether only the winner is left, so that nothing needs timing."""
        return self.offer is not None and len(self.candidates) == 1

    @property
    def latency_ms(self) -> float | None:
        return self.offer.winner.latency_ms if self.offer and self.offer.winner else None

    def take(self) -> Self:
        if self.offer:
            self.offer.take(len(self.candidates) - 1)
        return self


class Reuse:
    def __init__(self, settings: JobSettings) -> None:
        self.settings = settings
        self._source: BundleSource | ServerSource | NoSource = NoSource()
        if settings.options.bundle:
            self._source = BundleSource(Path(settings.options.bundle))
        elif settings.url:
            self._source = _server(settings.destination)
        elif settings.local_server and settings.host == socket.gethostname():
            url, token = settings.local_server
            self._source = _server(Destination(url=url, db=None, token=token))

    def find(self, problem: TunerProblem, candidates: list[str] | None = None) -> Offer:
        """The winner on this GPU model with these versions, by this timing method if there is one.

        Given the hashes of `candidates`, a server offers the best of those.
        """
        device, versions, timing = problem.environment
        answer = Winners([], why="the device is unknown")
        if device and device.get("name"):
            request = WinnersRequest(
                kernel=problem.kernel,
                kernel_hash=problem.kernel_hash,
                key=storable(problem.key),
                specialization=storable(problem.specialization or {}),
                device=environment_device(device["name"], device.get("arch")),
                versions=environment_versions(versions),
                min_hosts=self.settings.options.min_hosts,
                candidates=candidates and candidates[:MAX_RESULTS],
            )
            answer = self._source.ask(request)
        barred = frozenset(answer.barred).union(*(each.barred for each in answer.items))
        # A released server ignores `versions`, and a config that one timing method bars is bad by any.
        winners = [
            each
            for each in answer.items
            if each.versions == environment_versions(versions)
            and config_hash(each.config) not in barred
            # A Helion config is right only for the constants and strides that it was checked with.
            and ("helion" not in each.versions or each.specialization or not problem.specialization)
        ]
        # Latencies of different methods are not ranked together, so the evidence decides among those.
        best = min(
            winners,
            key=lambda w: (
                w.timing != (timing or {}),
                not w.pinned,
                len(w.untried),
                not w.confirmed,
                canonical_json(w.timing),
            ),
            default=None,
        )
        return Offer(self, problem, best, barred, answer.why)

    def shortlist(
        self,
        problem: TunerProblem,
        candidates: Sequence[Candidate],
        spellings: Callable[[Candidate], list[JsonObject]],
        try_out: Callable[[Candidate], object],
    ) -> Shortlist[Candidate]:
        """Narrows a search to its winner, to that and the untried candidates, or to all that are not barred.

        `spellings` gives the configs as which a candidate may be stored. `try_out` raises if it cannot run.
        The answer holds the tuner's own objects, so nothing of the fleet's reaches a compiler.
        """
        hashes = [[config_hash(storable(each)) for each in spellings(one)] for one in candidates]
        offer = self.find(problem, list(dict.fromkeys(filter(None, chain(*zip_longest(*hashes))))))
        allowed = [
            (one, own) for one, own in zip(candidates, hashes, strict=True) if offer.barred.isdisjoint(own)
        ]
        everything = Shortlist([one for one, _ in allowed] or list(candidates))
        if (winner := offer.winner) is None:
            offer.miss()
            return everything
        found = [one for one, own in allowed if config_hash(winner.config) in own][:1]
        if not found:
            offer.refuse("is not among its configs")
            return everything
        try:
            try_out(found[0])
        except Exception as error:
            offer.refuse(f"fails here with {type(error).__name__}")
            return everything
        untried = set() if winner.pinned else set(winner.untried)
        rivals = [one for one, own in allowed if untried.issuperset(own) and one is not found[0]]
        return Shortlist(found + rivals, offer)


def reuse_of(session: Session) -> Reuse | None:
    """None unless this capture reuses winners."""
    return _reuse_of(session.settings)


@functools.cache
def _reuse_of(encoded_settings: str) -> Reuse | None:
    settings = JobSettings.decode(encoded_settings)
    return Reuse(settings) if settings.options.reuse else None


# Shared by all captures, so that a silent server is not waited for by each.
_server = functools.cache(ServerSource)
