"""Asks the server which names it has, to tell a command that found nothing which filter is at fault."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from tunebase._display.close_names import no_such, unmatched_names
from tunebase._display.shapes import shape_of
from tunebase._display.values import counted, pairs, text
from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import Filters
from tunebase.cli.options import open_for_reading
from tunebase.cli.render.output import Row, note

if TYPE_CHECKING:
    from tunebase._api.client import Client

_VIEW_COLUMNS = {"group": "run_group"}
# For each filter on a JSON object: its word in a message, and the listing whose items have that object.
_OBJECTS = {
    "key": ("key", "best"),
    "specialization": ("specialisation", "best"),
    "config": ("config", "results"),
    "tags": ("tag", "runs"),
}
_ITEMS_READ = 1000


class ClientNameLookup(NamedTuple):
    client: "Client"

    def matches(self, name: str, value: str, kernels: Sequence[str]) -> bool:
        return any(self.client.runs(limit=1, **{"kernel": kernels or None, name: value}))

    def stored(self, name: str, kernels: Sequence[str]) -> Iterable[str | None]:
        listing = "kernels" if name in ("kernel", "kernel_hash") else "runs"
        if not kernels:
            with suppress(TunebaseError):  # A Postgres server may have no login for SQL.
                query = f"SELECT DISTINCT {_VIEW_COLUMNS.get(name, name)} FROM v_{listing}"
                return [row[0] for row in self.client.sql(query).rows]
        return [
            item[name] for item in getattr(self.client, listing)(limit=_ITEMS_READ, kernel=kernels or None)
        ]


@contextmanager
def open_filtered(url: str | None, db: str | None, filters: Filters) -> Iterator["Client"]:
    """Open a client, and turn its 404 into an error that names the filter at fault."""
    from tunebase._http.connection import RequestError

    with open_for_reading(url, db) as client:
        try:
            yield client
        except RequestError as error:
            if error.status == 404 and (lines := misses(client, filters)):
                raise TunebaseError(" ".join(lines)) from None
            raise


def noting_misses(client: "Client", filters: Filters, rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows. If there are none, say why on standard error."""
    is_empty = True
    for row in rows:
        is_empty = False
        yield row
    if is_empty:
        note_misses(client, filters)


def note_misses(client: "Client", filters: Filters) -> None:
    for line in misses(client, filters):
        note(line)


def note_pruned(client: "Client", filters: Filters) -> None:
    if count := client._pruned(filters):
        note(f"Left out: {counted(count, 'pruned result')} of the matching runs and problems.")


def misses(client: "Client", filters: Filters) -> list[str]:
    """A message for each filter value that no run has. This is only a hint, so it never fails."""
    named = {name: [given] if isinstance(given, str) else given for name, given in filters.items() if given}
    lines: list[str] = []
    with suppress(TunebaseError):
        lines += unmatched_names(ClientNameLookup(client), named)
        lines += _unmatched_members(client, filters, named.get("kernel", []))
        lines += _unmatched_shapes(client, named.get("shape", []), named.get("kernel", []))
    return [text(line) for line in lines]


def _unmatched_shapes(client: "Client", shapes: list[str], kernels: list[str]) -> Iterator[str]:
    missing = [each for each in shapes if not any(client.runs(limit=1, kernel=kernels or None, shape=each))]
    if missing:
        winners = client.best(limit=_ITEMS_READ, kernel=kernels or None)
        stored = [pairs(shape_of(each["key"], each["specialization"])) for each in winners]
        yield from (no_such("shape", shape, stored, kernels) for shape in missing)


def _unmatched_members(client: "Client", filters: Filters, kernels: list[str]) -> Iterator[str]:
    for name, (word, route) in _OBJECTS.items():
        # Not the winners, since a key that only failed has none.
        probe = client.results if name == "config" else client.runs
        for member, value in filters.get(name, {}).items():
            if any(probe(limit=1, kernel=kernels or None, **{name: {member: value}})):
                continue
            items = getattr(client, route)(limit=_ITEMS_READ, kernel=kernels or None)
            objects = [item[name] or {} for item in items]
            if values := [f"{member}={text(each[member])}" for each in objects if member in each]:
                yield no_such(f"{word} with", f"{member}={text(value)}", values, kernels)
            elif objects:
                yield no_such(f"{word} member", member, chain.from_iterable(objects), kernels)
