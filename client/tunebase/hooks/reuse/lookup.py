"""Hands the fleet's winners to the hooks, which check each against what their kernel accepts.

Inside `guard`, and before any timing:

    if (reuse := reuse_of(session)) and (offer := reuse.find(kernel, kernel_hash, key, environment)):
        ...  # offer.config is data. End with offer.take(), or with offer.refuse(why) and ordinary tuning.
"""

import atexit
import functools
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tunebase._http.destination import Destination
from tunebase._model.bundle import Winner
from tunebase._model.identity import canonical_json, device_identity, environment_versions
from tunebase._model.records import JsonObject
from tunebase._model.storable import storable
from tunebase.hooks.core.environment import TunerEnvironment
from tunebase.hooks.core.guard import warn_once
from tunebase.hooks.core.session import Session
from tunebase.hooks.core.settings import JobSettings
from tunebase.hooks.reuse.job import COUNTS_FILE, ReuseOutcome, print_counts
from tunebase.hooks.reuse.sources import BundleSource, ServerSource


@dataclass
class Offer:
    config: JsonObject
    winner: Winner
    is_of_another_timing: bool
    _reuse: "Reuse"

    def take(self) -> None:
        if self.is_of_another_timing:
            method = "/".join(self.winner.timing.values()) or "unknown"
            self._say(f"takes a winner of another timing method ({method}), on the same GPU and versions.")
        self._reuse.count("borrowed" if self.is_of_another_timing else "reused")

    def refuse(self, why: str) -> None:
        """`why` completes "its winner ...", as in "is not among its configs"."""
        self._say(f"is tuned as usual, since its winner {why.rstrip('.')}.")
        self._reuse.count("refused")

    def _say(self, news: str) -> None:
        message = f"{self.winner.kernel} {news}"
        warn_once(message, message)


class Reuse:
    def __init__(self, source: BundleSource | ServerSource, folder: Path) -> None:
        self.is_from_a_bundle = isinstance(source, BundleSource)
        self._source = source
        self._counts_file = folder / COUNTS_FILE
        self._own_counts: Counter[str] = Counter()
        atexit.register(self._say_own_counts)
        os.register_at_fork(after_in_child=self._own_counts.clear)

    def find(
        self,
        kernel: str,
        kernel_hash: str | None,
        key: JsonObject,
        environment: TunerEnvironment,
        *,
        specialization: str | None = None,
        is_early: bool = False,
    ) -> Offer | None:
        """The winner on this GPU model with these versions, by this timing method if there is one.

        None is counted as a miss, unless it `is_early`: not yet known that the kernel would be tuned.
        """
        device = (environment.device or {}).get("name")
        versions, timing = environment_versions(environment.versions), environment.timing or {}
        fitting = [
            winner
            for winner in (self._source.winners(kernel, kernel_hash, storable(key), device) if device else [])
            if device_identity(winner.device) == device_identity(device or "")
            and winner.versions == versions
            and (specialization is None or specialization in winner.specializations)
        ]
        if not fitting:
            if not is_early:
                self.count("missed")
            return None
        # Latencies of different methods are not ranked together, so the evidence decides among those.
        best = min(
            fitting,
            key=lambda w: (w.timing != timing, not w.pinned, not w.confirmed, canonical_json(w.timing)),
        )
        config = best.config if specialization is None else best.specializations[specialization]
        return Offer(config, best, best.timing != timing, self)

    def count(self, outcome: ReuseOutcome) -> None:
        """For the job's closing line. A process that is out of the job's reach has a line of its own."""
        try:
            descriptor = os.open(self._counts_file, os.O_WRONLY | os.O_APPEND)
            with os.fdopen(descriptor, "w") as file:
                file.write(f"{outcome}\n")
        except OSError:
            self._own_counts[outcome] += 1

    def _say_own_counts(self) -> None:
        if self._own_counts:
            print_counts(self._own_counts)


def reuse_of(session: Session | None) -> Reuse | None:
    """None unless this capture reuses winners."""
    return None if session is None else _reuse_of(session.settings)


@functools.cache
def _reuse_of(encoded_settings: str) -> Reuse | None:
    settings = JobSettings.decode(encoded_settings)
    if settings.reuse_folder is None:
        return None
    source = BundleSource(Path(settings.bundle)) if settings.bundle else _server(settings.destination)
    return Reuse(source, Path(settings.reuse_folder))


@functools.cache
def _server(destination: Destination) -> ServerSource:
    """Shared by all captures, so that the process waits for a silent server only once."""
    return ServerSource(destination)
