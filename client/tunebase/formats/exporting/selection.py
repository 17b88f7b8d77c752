"""The results that an export is asked for."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tunebase._api.client import Client, counted_unless_asked
from tunebase._api.table.columns import table_pages
from tunebase._api.table.pages import PageColumns, by_run, size_of
from tunebase._display.values import counted
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject

_OF_WINNERS = {"kernel", "kernel_hash", "device", "environment", "key", "specialization", "shape", "config"}
_OF_WINNERS |= {"model", "since", "before"}


class Selection:
    def __init__(
        self,
        client: Client,
        filters: Mapping[str, Any],
        on_results: Callable[[int], None],
        min_hosts: int = 1,
    ) -> None:
        self.client = client
        self.filters = filters
        self.count = 0
        self.noun = "result"
        self.skipped: Counter[str] = Counter()
        self._on_results = on_results
        self._min_hosts = min_hosts

    def skip(self, reason: str) -> None:
        """Count a result that the format cannot hold. The reason completes "Skipped 3 results: ..."."""
        self.count -= 1
        self.skipped[reason] += 1

    def refuse_if_all_skipped(self) -> None:
        if self.skipped and not self.count:
            raise TunebaseError(" ".join(["Nothing can be exported.", *self.skip_notes()]))

    def skip_notes(self) -> list[str]:
        return [f"Skipped {counted(n, self.noun)}: {reason}." for reason, n in self.skipped.most_common()]

    def count_results(self, count: int) -> None:
        self.count += count
        self._on_results(count)

    def results(self, **filters: Any) -> Iterator[JsonObject]:
        """For a format that needs the results behind its winners. They are not counted as exported."""
        return self.client.results(**counted_unless_asked(filters))

    def by_run(self) -> Iterator[tuple[JsonObject, Iterator[JsonObject]]]:
        """Each run with its results in order."""
        return by_run(self._pages())

    def table_pages(self) -> Iterator[PageColumns]:
        """The results as pages of the project's own table."""
        return table_pages(self._pages())

    def winners(self, *, servable: bool = False) -> Iterator[JsonObject]:
        """For a format that holds winners. If `servable`, they are just those that a job would be given."""
        if others := {name.partition(".")[0] for name in self.filters} - _OF_WINNERS:
            flag = min(others).replace("tags", "tag")
            raise TunebaseError(
                f"--{flag} does not apply: this format holds winners, which are chosen from all runs. "
                "Leave it out."
            )
        self.noun = "winner"
        terms = {"min_hosts": self._min_hosts if self._min_hosts > 1 else None, "servable": servable or None}
        # The server does not say what it leaves out, so that is found by listing all winners first.
        everything = self.client.best(**self.filters) if any(terms.values()) else ()
        left_out = {_place(winner): self._why_left_out(winner) for winner in everything}
        for winner in self.client.best(**self.filters, **terms):
            left_out.pop(_place(winner), None)
            self.count += 1
            yield winner
        self.skipped.update(left_out.values())

    def _why_left_out(self, winner: JsonObject) -> str:
        if max(winner["hosts"], 1) < self._min_hosts:
            return f"no config that may win was timed on {self._min_hosts} hosts"
        if "helion" in winner["versions"]:
            return "no Helion search of the problem has finished"
        return "each config gave a wrong result in a sweep, or is not one of the kernel's own"

    def _pages(self) -> Iterator[PageColumns]:
        for page in self.client._column_pages(None, self.filters):
            self.count_results(size_of(page))
            yield page


def _place(winner: JsonObject) -> str:
    """A winner's problem and environment."""
    return canonical_json(
        [winner[name] for name in ("kernel", "kernel_hash", "key", "specialization", "environment")]
    )
