"""Where a process finds the winners of a problem. A source that fails once has none from then on."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tunebase._http.deadline import call_within
from tunebase._http.destination import Destination
from tunebase._model.bundle import Winner, read_bundle
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json
from tunebase._model.lookup import Winners
from tunebase._model.records import JsonObject
from tunebase.hooks.core.guard import warn_once

if TYPE_CHECKING:
    from tunebase._http.connection import Connection

TIMEOUT_S = 2.0


class BundleSource:
    def __init__(self, path: Path) -> None:
        self._by_problem: dict[str, list[Winner]] = defaultdict(list)
        try:
            for each in read_bundle(path):
                self._by_problem[canonical_json([each.kernel, each.kernel_hash, each.key])].append(each)
        except TunebaseError as error:
            _give_up(str(error))

    def winners(self, kernel: str, kernel_hash: str | None, key: JsonObject, device: str) -> list[Winner]:
        return self._by_problem.get(canonical_json([kernel, kernel_hash, key]), [])


class ServerSource:
    def __init__(self, destination: Destination) -> None:
        from tunebase._http.connection import Connection

        self._connection: Connection | None = Connection(destination)

    def winners(self, kernel: str, kernel_hash: str | None, key: JsonObject, device: str) -> list[Winner]:
        from tunebase._http.connection import RequestError

        if (connection := self._connection) is None:
            return []
        question = {"kernel": kernel, "kernel_hash": kernel_hash, "key": key, "device": device}
        try:
            return _ask(connection, msgspec.json.encode(question))
        except TunebaseError as error:
            is_about_this_key = isinstance(error, RequestError) and error.blames_content
            if not is_about_this_key:
                self._connection = None
                _give_up(str(error))
            return []


def _ask(connection: "Connection", question: bytes) -> list[Winner]:
    connection.open()  # It imports, which is no part of the server's time.
    try:
        return call_within(TIMEOUT_S, lambda: connection.post("/v1/winners", question, Winners)).items
    except TimeoutError:
        raise TunebaseError(f"{connection.destination.label} did not answer in {TIMEOUT_S:g} s.") from None


def _give_up(reason: str) -> None:
    warn_once("reuse", f"{reason} This process tunes as usual.")
