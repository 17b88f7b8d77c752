"""The results that an export is asked for."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tunebase._api.client import Client
from tunebase._api.table.columns import by_run, flat_rows
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject

_OF_WINNERS = {"kernel", "kernel_hash", "device", "environment", "key", "specialization", "config"}


class Selection:
    def __init__(self, client: Client, filters: Mapping[str, Any], on_results: Callable[[int], None]) -> None:
        self.client = client
        self.filters = filters
        self.count = 0
        self.noun = "result"
        self.skipped: Counter[str] = Counter()
        self._on_results = on_results

    def skip(self, reason: str) -> None:
        """Count a result that the format cannot hold. The reason completes "Skipped 3 results: ..."."""
        self.count -= 1
        self.skipped[reason] += 1

    def by_run(self) -> Iterator[tuple[JsonObject, Iterator[JsonObject]]]:
        """Each run with its results in order."""
        return by_run(self._results(), self.client)

    def flat_rows(self) -> Iterator[JsonObject]:
        """The results as rows of the project's own table."""
        return flat_rows(self._results(), self.client)

    def winners(self) -> Iterator[JsonObject]:
        """For a format that holds winners instead of results."""
        if others := {name.partition(".")[0] for name in self.filters} - _OF_WINNERS:
            flag = min(others).replace("tags", "tag")
            raise TunebaseError(
                f"This format holds winners, which all runs decide, so --{flag} does not apply."
            )
        self.noun = "winner"
        for winner in self.client.best(**self.filters):
            self.count += 1
            yield winner

    def _results(self) -> Iterator[JsonObject]:
        for fetched, result in enumerate(self.client.results(**self.filters), 1):
            self.count += 1
            if fetched % 1000 == 0:
                self._on_results(1000)
            yield result
