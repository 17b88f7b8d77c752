"""Tells a hook what the fleet knows of a search: its winner, what is barred, and what is still untried.

A tuner with a list of candidates calls `shortlist`. One that makes up configs as it goes calls `find`, and
checks the offer against what its kernel accepts. Both are called inside `guard`, before any timing.
"""

import functools
import socket
import time
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from pathlib import Path

import msgspec

from tunebase._http.destination import Destination
from tunebase._model.bundle import Winner
from tunebase._model.identity import canonical_json, config_hash, environment_device, environment_versions
from tunebase._model.lookup import WiderRequest, Winners, WinnersRequest
from tunebase._model.records import MAX_RESULTS, JsonObject
from tunebase._model.storable import storable
from tunebase.hooks.core.environment import TunerEnvironment
from tunebase.hooks.core.problem import TunerProblem
from tunebase.hooks.core.session import Session
from tunebase.hooks.core.settings import JobSettings
from tunebase.hooks.reuse.offer import Candidate, Offer, Shortlist, hashes_of
from tunebase.hooks.reuse.sources import BundleSource, NoSource, ServerSource

# A hook may find that its kernel accepts only some of the predicted configs.
_PREDICTED_FOR_EACH = 4


class Reuse:
    def __init__(self, settings: JobSettings, tuner: str) -> None:
        self.settings = settings
        self._tuner = tuner
        # A saved launch must hold the kernel's own choice, which is its sweep's baseline.
        self.takes_wider = settings.options.wider and not settings.options.save_launches
        self._wider: dict[bytes, list[Winner]] = {}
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

        Given the hashes of `candidates`, a server offers the best of those. Under `--wider`, a kernel that
        takes any config within its limits is offered a wider one, whichever launch that was checked on.
        """
        offer = self._find_own(problem, candidates)
        if problem.specialization is None and self.takes_wider:  # Inductor's generated kernels have none.
            stored = self.wider_winners(problem.kernel, problem.kernel_hash, problem.environment)
            for winner in of_problem(stored or [], problem):
                config = winner.wider[min(winner.wider)]
                digest = config_hash(config)
                if digest not in offer.barred and (candidates is None or digest in candidates):
                    return offer.widened(winner, config)
        return offer

    def wider_winners(
        self, kernel: str, revision: str | None, where: TunerEnvironment
    ) -> list[Winner] | None:
        """All of a revision's winners that have wider configs. None if the server may answer later."""
        if not (revision and where.device and where.device.get("name")):
            return []
        request = WiderRequest(
            kernel=kernel,
            kernel_hash=revision,
            device=environment_device(where.device["name"], where.device.get("arch")),
            versions=environment_versions(where.versions),
            min_hosts=self.settings.options.min_hosts,
        )
        asked = msgspec.json.encode(request)
        if asked not in self._wider and (found := self._source.wider(request)) is not None:
            self._wider[asked] = found
        return self._wider.get(asked)

    def _find_own(self, problem: TunerProblem, candidates: list[str] | None) -> Offer:
        started = time.monotonic()
        device, versions, timing = problem.environment
        budget = self.settings.options.budget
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
                predict=0 if budget is None else _PREDICTED_FOR_EACH * max(budget, 1),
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
        return Offer(self.settings, self._tuner, problem, best, barred, answer, time.monotonic() - started)

    def find_among(
        self,
        problem: TunerProblem,
        candidates: Sequence[Candidate],
        spellings: Callable[[Candidate], list[JsonObject]],
    ) -> Offer:
        hashes = hashes_of(candidates, spellings)
        return self.find(problem, list(dict.fromkeys(filter(None, chain(*zip_longest(*hashes))))))

    def shortlist(
        self,
        problem: TunerProblem,
        candidates: Sequence[Candidate],
        spellings: Callable[[Candidate], list[JsonObject]],
        try_out: Callable[[Candidate], object] | None,
        prepare: Callable[[list[Candidate]], object] = id,
    ) -> Shortlist[Candidate]:
        """Asks about these candidates, and narrows them as `Offer.shortlist` does."""
        offer = self.find_among(problem, candidates, spellings)
        return offer.shortlist(candidates, spellings, try_out, prepare)


def of_problem(winners: list[Winner], problem: TunerProblem) -> list[Winner]:
    """Those of exactly this problem, by its own timing method first."""

    def identity(each: Winner | TunerProblem) -> str:
        return canonical_json(storable([each.key, each.specialization or {}]))

    found = [each for each in winners if identity(each) == identity(problem)]
    return sorted(found, key=lambda w: (w.timing != problem.environment.timing, canonical_json(w.timing)))


def reuse_of(session: Session, tuner: str) -> Reuse | None:
    """None unless this capture reuses winners."""
    return _reuse_of(session.settings, tuner)


@functools.cache
def _reuse_of(encoded_settings: str, tuner: str) -> Reuse | None:
    settings = JobSettings.decode(encoded_settings)
    return Reuse(settings, tuner) if settings.options.reuse else None


# Shared by all captures, so that a silent server is not waited for by each.
_server = functools.cache(ServerSource)
