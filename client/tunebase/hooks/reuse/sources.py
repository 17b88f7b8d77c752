"""Where a process asks for winners: a server, or a bundle. Neither raises; a failure is a miss."""

import time
from pathlib import Path

import msgspec

from tunebase._http.deadline import call_within
from tunebase._http.destination import Destination
from tunebase._model.bundle import Bundle, Winner
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, device_identity
from tunebase._model.lookup import WiderRequest, Winners, WinnersRequest
from tunebase._model.records import JsonObject
from tunebase._tuners.specialization import serves
from tunebase.hooks.core.guard import warn_once

TIMEOUT_S = 2.0
# After a failure a server is left alone this long, and twice as long after each further one.
FIRST_PAUSE_S = 5.0
_LONGEST_PAUSE_S = 300.0


class BundleSource:
    """A bundle serves as it is, so that all ranks agree: it knows no untried candidates and no bars."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bundle: Bundle | None = None

    def ask(self, request: WinnersRequest) -> Winners:
        try:
            self._bundle = self._bundle or Bundle(self._path)
            answer = _winners_in(self._bundle, request)
            if request.predict and not answer.items:
                answer.predicted, answer.basis = _predicted_from(self._bundle, request)
            return answer
        except TunebaseError as error:
            warn_once("reuse", f"{error} This process tunes as usual.")
            return Winners([], why="the bundle cannot be read")

    def wider(self, request: WiderRequest) -> list[Winner] | None:
        try:
            self._bundle = self._bundle or Bundle(self._path)
            found = self._bundle.wider(request.kernel, request.kernel_hash)
        except TunebaseError as error:
            warn_once("reuse", f"{error} This process tunes as usual.")
            return []
        here = device_identity(request.device), request.versions
        return [each for each in found if (device_identity(each.device), each.versions) == here]


class ServerSource:
    def __init__(self, destination: Destination) -> None:
        from tunebase._http.connection import Connection

        self._connection = Connection(destination)
        self._pause_s = 0.0
        self._paused_until = 0.0

    def ask(self, request: WinnersRequest) -> Winners:
        return self._post("/v1/winners", request)

    def wider(self, request: WiderRequest) -> list[Winner] | None:
        """None while the server is left alone after a failure."""
        answer = self._post("/v1/wider", request)
        return None if answer.why and time.monotonic() < self._paused_until else answer.items

    def _post(self, route: str, request: WinnersRequest | WiderRequest) -> Winners:
        from tunebase._http.connection import RequestError

        if time.monotonic() < self._paused_until:
            return Winners([], why="the server failed a moment ago, and was not asked")
        body = msgspec.json.encode(request)
        try:
            self._connection.open()  # It imports, which is no part of the server's time.
            answer = call_within(TIMEOUT_S, lambda: self._connection.post(route, body, Winners))
        except TimeoutError:
            return self._pause(f"{self._connection.destination.label} did not answer in {TIMEOUT_S:g} s.")
        except TunebaseError as error:
            if isinstance(error, RequestError) and error.blames_content:
                return Winners([], why=f"the server refused the request: {error}")
            if isinstance(error, RequestError) and error.status == 404 and isinstance(request, WiderRequest):
                warn_once(
                    "wider",
                    f"{self._connection.destination.label} runs a tunebase that is too old for --wider.",
                )
                return Winners([])
            return self._pause(str(error))
        self._pause_s = 0.0
        return answer

    def _pause(self, reason: str) -> Winners:
        self._pause_s = min(2 * self._pause_s or FIRST_PAUSE_S, _LONGEST_PAUSE_S)
        self._paused_until = time.monotonic() + self._pause_s
        warn_once("reuse", f"{reason} This process tunes as usual, and asks again later.")
        return Winners([], why=reason.rstrip("."))


class NoSource:
    def ask(self, request: WinnersRequest) -> Winners:
        return Winners([], why="the job's database is new, or is not served on this host")

    def wider(self, request: WiderRequest) -> list[Winner] | None:
        return []


def _winners_in(bundle: Bundle, request: WinnersRequest) -> Winners:
    winners = bundle.winners(request.kernel, request.kernel_hash, request.key)
    if not winners:
        return Winners([], why="the bundle has nothing for this revision and key")
    # Version 1 knew no architectures.
    devices = [request.device or ""]
    devices += [devices[0].rpartition(" (")[0]] if bundle.version == 1 else []
    for member, fits in {
        "device": lambda each: device_identity(each.device) in map(device_identity, devices),
        "versions": lambda each: each.versions == request.versions,
        "specialization": lambda each: serves(each.specialization, request.specialization),
    }.items():
        if not any(map(fits, winners)):
            return Winners([], why=_difference(member, winners[0], request))
        winners = list(filter(fits, winners))
    most_known = max(len(each.specialization or {}) for each in winners)
    return Winners([each for each in winners if len(each.specialization or {}) == most_known])


def _predicted_from(bundle: Bundle, request: WinnersRequest) -> tuple[list[JsonObject], str | None]:
    from tunebase._heuristic.nearness import kind_of
    from tunebase._heuristic.prediction import predict

    rules = bundle.rules(request.kernel, request.kernel_hash, request.key, kind_of(request.kernel))
    return predict(request, rules, lambda some: [each.table() for each in some])


def _difference(member: str, winner: Winner, request: WinnersRequest) -> str:
    stored, wanted = getattr(winner, member), getattr(request, member) or {}
    if isinstance(stored, dict):
        names = stored if member == "specialization" else stored | wanted
        member = next(
            name
            for name in names
            if canonical_json(stored.get(name)) != canonical_json(wanted.get(name)) or name not in wanted
        )
        stored, wanted = stored.get(member), wanted.get(member)
    return f"{member} is {stored} in the bundle, not {wanted}"
