"""Adds the results that have arrived since the last export, and replaces the snapshots of the other views."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tunebase._api.table.arrow import pa
from tunebase._api.table.pages import columns_of
from tunebase._http.connection import ListingPage, RequestError
from tunebase._model.arrivals import Horizon
from tunebase._model.column_page import ColumnPage
from tunebase._model.errors import TunebaseError
from tunebase._model.records import MAX_RESULTS, JsonObject
from tunebase.formats.exporting.archive.files import NewResults, stage_without, write_file
from tunebase.formats.exporting.archive.folder import Folder, Progress, State, locked
from tunebase.formats.exporting.archive.views import SCHEMAS, items_table, results_table
from tunebase.formats.exporting.selection import Selection

_Parameters = Mapping[str, str]

_SNAPSHOTS: dict[str, tuple[str, _Parameters]] = {
    "v_runs": ("/v1/archive/runs", {}),
    "v_best": ("/v1/best", {}),
    "v_kernels": ("/v1/kernels", {"kernel": "*"}),  # Sources come only when a kernel is named.
    "v_rulings": ("/v1/rulings", {}),
    "v_exclusions": ("/v1/exclusions", {}),
}
_ITEMS_A_PAGE = 2000
_RESULTS_A_PAGE = MAX_RESULTS


def write(selection: Selection, path: Path) -> None:
    try:
        with locked(path) as folder:
            _Update(selection, folder, folder.state() or State()).run()
    except pa.ArrowInvalid as error:
        raise TunebaseError(f"A file of {path} cannot be read: {error}") from None


class _Update:
    def __init__(self, selection: Selection, folder: Folder, state: State) -> None:
        self._selection = selection
        self._connection = selection.client._connection
        self._folder = folder
        self._state = state

    def run(self) -> None:
        horizon = self._horizon()
        self._state.database = horizon.database
        # After the horizon and before the results, so that no result is in the folder before its run is.
        for view in _SNAPSHOTS:
            self._stage_snapshot(view)
        if progress := self._state.progress:
            self._add_results(progress.until_us, progress.cursor)
        self._drop_superseded(horizon.until_us)
        self._add_results(horizon.until_us, "")

    def _horizon(self) -> Horizon:
        state = self._state
        body = msgspec.json.encode(Horizon(state.database, (state.progress or state).until_us))
        try:
            return self._connection.post("/v1/archive/horizon", body, Horizon, is_timed_by_server=True)
        except RequestError as error:
            advice = {
                404: "If it is older than this client, upgrade it.",
                409: "Start an archive in another folder.",
            }
            if error.status in advice:
                raise TunebaseError(f"{error} {advice[error.status]}") from None
            raise

    def _stage_snapshot(self, view: str) -> None:
        tables = (items_table(view, items) for items in self._pages(*_SNAPSHOTS[view]))
        write_file(self._folder.staged(self._folder.path / view / "snapshot.parquet"), SCHEMAS[view], tables)

    def _drop_superseded(self, until_us: int) -> None:
        """As in the server's view, an outcome hides the `unfinished` result that went before it."""
        if self._state.until_us:
            for items in self._pages("/v1/archive/superseded", self._arrived(until_us)):
                stage_without(self._folder, items)
                self._folder.commit(self._state)

    def _add_results(self, until_us: int, cursor: str | None) -> None:
        """Commits whenever a file is full, so that a killed export goes on from there."""
        query = {**self._arrived(until_us), "limit": str(_RESULTS_A_PAGE)}
        while cursor is not None:
            with NewResults(self._folder) as files:
                while cursor is not None and not files.is_full:
                    page = self._connection.get(
                        "/v1/results/columns", query | {"cursor": cursor}, ColumnPage, is_timed_by_server=True
                    )
                    if count := len(page.results["seq"]):
                        files.add(results_table(columns_of(page)))
                        self._selection.count_results(count)
                    cursor = page.next
                files.ensure_a_file()
            if cursor is None:
                self._state = replace(self._state, until_us=until_us, progress=None)
            else:
                self._state = replace(self._state, progress=Progress(until_us, cursor))
            self._folder.commit(self._state)

    def _arrived(self, until_us: int) -> _Parameters:
        return {"arrived": f"{self._state.until_us}-{until_us}"}

    def _pages(self, route: str, parameters: _Parameters) -> Iterator[list[JsonObject]]:
        cursor: str | None = ""
        while cursor is not None:
            query = {**parameters, "limit": str(_ITEMS_A_PAGE), "cursor": cursor}
            page = self._connection.get(route, query, ListingPage, is_timed_by_server=True)
            if page.items:
                yield page.items
            cursor = None if page.next is None else str(page.next)
