"""Reads what a tunebase server or database holds."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from tunebase._api.table.pages import PageColumns, columns_of
from tunebase._http.connection import Connection, ListingPage, RequestError
from tunebase._http.destination import resolve
from tunebase._model.column_page import ColumnPage
from tunebase._model.encoding import plain
from tunebase._model.errors import TunebaseError
from tunebase._model.records import MAX_RESULTS, JsonObject, Receipt
from tunebase._model.run_facts import given_facts

_PAGE_SIZE = 2000
_COLUMN_PAGE_SIZE = MAX_RESULTS
_OBJECT_FILTERS = {"key": "key", "specialization": "specialization", "config": "config", "tags": "tag"}

_PageT = TypeVar("_PageT", ListingPage, ColumnPage)


class _DeleteRunAnswer(msgspec.Struct):
    deleted_results: int


@dataclass(frozen=True)
class SqlAnswer:
    """`truncated` says that the server's row or byte cap cut the answer short."""

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool = False


class Client:
    """A connection to a server (`url`), or to a database that is served from this process (`db`).

    The listings fetch page after page as they are read, up to `limit` items. They take the server's
    filters as keywords, with `key`, `config` and `tags` as dicts of the members that must match:

        client.results(kernel="matmul", status="ok", key={"M": 512}, config={"num_warps": 4})

    `kernel` may be a pattern with * and ?, except in `winners` and `standings`.
    `since` and `before` take a `datetime`, an age as a `timedelta`, or text such as "7d".
    Every failure is a `TunebaseError`.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, db: str | os.PathLike[str] | None = None
    ) -> None:
        self._connection = Connection(resolve(url, token, db))

    def results(self, *, limit: int | None = None, **filters: Any) -> Iterator[JsonObject]:
        """Timings and failures."""
        return self._items("/v1/results", limit, filters)

    def results_table(self, *, limit: int | None = None, **filters: Any) -> Any:
        """Results as a `pyarrow.Table`, with the columns that `tunebase export` writes."""
        from tunebase._api.table.arrow import arrow_table
        from tunebase._api.table.columns import table_pages

        return arrow_table(table_pages(self._column_pages(limit, filters)))

    def results_frame(self, *, limit: int | None = None, **filters: Any) -> Any:
        """Results as a `pandas.DataFrame`, with the columns that `tunebase export` writes."""
        from tunebase._api.table.arrow import pandas_frame
        from tunebase._api.table.columns import table_pages

        return pandas_frame(table_pages(self._column_pages(limit, filters)))

    def runs(self, *, limit: int | None = None, **filters: Any) -> Iterator[JsonObject]:
        """Searches and sweeps, with their counts."""
        return self._items("/v1/runs", limit, filters)

    def kernels(self, *, limit: int | None = None, **filters: Any) -> Iterator[JsonObject]:
        """Kernel revisions."""
        return self._items("/v1/kernels", limit, filters)

    def best(self, *, limit: int | None = None, **filters: Any) -> Iterator[JsonObject]:
        """The winner of each problem and environment."""
        return self._items("/v1/best", limit, filters)

    def standings(
        self,
        *,
        kernel: str,
        key: Mapping[str, Any],
        kernel_hash: str | None = None,
        device: str | Mapping[str, Any] | None = None,
        versions: Mapping[str, str | None] | None = None,
        timing: Mapping[str, str | None] | None = None,
        specialization: Mapping[str, Any] | None = None,
        launch: str | None = None,
    ) -> JsonObject:
        """How each config stands on exactly this problem, in the environment of a run with these facts.

        With the signature of a saved `launch`: only the configs that its sweeps tried, and the barred.
        """
        problem = plain(
            {"kernel": kernel, "kernel_hash": kernel_hash, "key": key, "specialization": specialization}
        )
        question = problem | given_facts(device=device, versions=versions, timing=timing)
        question |= {} if launch is None else {"launch": launch}
        return self._connection.post("/v1/standings", msgspec.json.encode(question), JsonObject)

    def winners(
        self,
        *,
        kernel: str,
        key: Mapping[str, Any],
        kernel_hash: str | None = None,
        device: str | None = None,
        specialization: Mapping[str, Any] | None = None,
        versions: Mapping[str, str] | None = None,
        min_hosts: int = 1,
        candidates: Iterable[str] | None = None,
    ) -> list[JsonObject]:
        """The winners of this problem, one for each environment. `candidates` are config hashes."""
        question = plain({"kernel": kernel, "kernel_hash": kernel_hash, "key": key, "device": device})
        question |= plain({"specialization": specialization, "versions": versions, "min_hosts": min_hosts})
        question["candidates"] = None if candidates is None else list(candidates)
        return self._connection.post("/v1/winners", msgspec.json.encode(question), ListingPage).items

    def rule(
        self,
        ruling: Literal["ban", "pin", "clear"],
        *,
        config_hash: str | None = None,
        reason: str | None = None,
        all_shapes: bool = False,
        **filters: Any,
    ) -> JsonObject:
        """Ban, pin or clear a kernel's config, named by its hash or by `config`. Needs the admin scope.

        A ban with `all_shapes` also holds on the shapes that come later.
        """
        given = {"ruling": ruling, "config_hash": config_hash, "reason": reason, "all_shapes": all_shapes}
        body = msgspec.json.encode(plain(given))
        return self._connection.post(_with_query("/v1/rulings", filters), body, JsonObject)

    def rulings(self, *, limit: int | None = None, **filters: Any) -> Iterator[JsonObject]:
        """The configs that people have banned, pinned or cleared."""
        return self._items("/v1/rulings", limit, filters)

    def exclude(self, *, reason: str | None = None, **scope: Any) -> JsonObject:
        """Take results out of every winner and analysis. Needs the admin scope.

        `scope` is a `host` or a `run`, and perhaps `since` and `before`.
        """
        body = msgspec.json.encode(plain({"reason": reason}))
        path = _with_query("/v1/exclusions", scope)
        return self._connection.post(path, body, JsonObject)

    def include(self, **scope: Any) -> JsonObject:
        """Let excluded results count again. It takes the `scope` of `exclude`, and needs the admin scope."""
        return self._connection.delete(_with_query("/v1/exclusions", scope), JsonObject)

    def exclusions(self, *, limit: int | None = None, **filters: Any) -> Iterator[JsonObject]:
        """The hosts and runs whose results are excluded."""
        return self._items("/v1/exclusions", limit, filters)

    def explain(self, *, value: str | None = None, **filters: Any) -> JsonObject:
        """How each value of a kernel's parameters fared, with a verdict on `value`, given as NAME=VALUE."""
        return self._connection.get("/v1/explain", _query({"value": value, **filters}), JsonObject)

    def compare(
        self, what: Literal["runs", "backends", "models", "environments", "revisions", "hosts"], **query: Any
    ) -> JsonObject:
        """A comparison. It takes the filters of `runs`, and its route's `old`, `new` and `threshold`."""
        return self._connection.get(f"/v1/compare/{quote(what, safe='')}", _query(query), JsonObject)

    def plot(
        self, figure: Literal["convergence", "compile", "heatmap", "params"], **query: Any
    ) -> JsonObject:
        """A figure as a Vega-Lite spec. It takes the filters of `runs`, and its route's `by` and `x`."""
        return self._connection.get(f"/v1/plots/{quote(figure, safe='')}", _query(query), JsonObject)

    def heuristic(self, *, kernel: str, **options: Any) -> JsonObject:
        """Fit and score ways to pick a config with no timing. `options` are the route's parameters."""
        params = _query({"kernel": kernel, **options})
        return self._connection.get("/v1/heuristic", params, JsonObject, is_timed_by_server=True)

    def suggest(
        self,
        *,
        kernel: str,
        key: Mapping[str, Any],
        n: int = 8,
        versions: Mapping[str, str | None] | None = None,
        timing: Mapping[str, str | None] | None = None,
        **target: str | None,
    ) -> JsonObject:
        """Promising configs as `items`, with `notes`. `target` is device, kernel_hash or environment."""
        facts = {f"version.{name}": value for name, value in (versions or {}).items()}
        facts |= {f"timing.{name}": value for name, value in (timing or {}).items()}
        params = _query({"kernel": kernel, "key": key, "n": n, **facts, **target})
        return self._connection.get("/v1/suggest", params, JsonObject)

    def sql(self, query: str) -> SqlAnswer:
        """Run one read-only statement against the views."""
        body = json.dumps({"sql": query}).encode()
        return self._connection.post("/v1/sql", body, SqlAnswer, is_timed_by_server=True)

    def post(self, run: Mapping[str, Any], results: Iterable[Mapping[str, Any]] = ()) -> Receipt:
        """Send one batch in the wire format, with no spool and no retry. Sending it again is harmless."""
        encode = msgspec.json.encode
        return self._connection.post_results(encode(plain(run)), [encode(plain(item)) for item in results])

    def delete_run(self, run_id: str) -> int:
        """Delete a run, and return how many results it had. This needs the admin scope."""
        path = f"/v1/runs/{quote(run_id, safe='')}"
        return self._connection.delete(path, _DeleteRunAnswer).deleted_results

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tunebase.Client of {self._connection.destination.label}>"

    def _pruned(self, filters: Mapping[str, Any]) -> int:
        """How many results were pruned from the runs and problems that match."""
        try:
            return self._connection.get("/v1/results/pruned", _query(filters), dict[str, int])["pruned"]
        except RequestError as error:
            if error.status == 404:  # An older server, which prunes nothing.
                return 0
            raise

    def _items(self, path: str, limit: int | None, filters: Mapping[str, Any]) -> Iterator[JsonObject]:
        for page in self._pages(path, ListingPage, _PAGE_SIZE, lambda page: len(page.items), limit, filters):
            yield from page.items

    def _column_pages(self, limit: int | None, filters: Mapping[str, Any]) -> Iterator[PageColumns]:
        # A table has no mark for excluded results, so it holds them only if it is asked for them.
        path, filters = "/v1/results/columns", counted_unless_asked(filters)
        pages = self._pages(
            path, ColumnPage, _COLUMN_PAGE_SIZE, lambda page: len(page.results["seq"]), limit, filters
        )
        try:
            yield from (columns_of(page) for page in pages if page.results["seq"])
        except RequestError as error:
            if error.status == 404:
                raise TunebaseError(f"{error} If it is older than this client, upgrade it.") from None
            raise

    def _pages(
        self,
        path: str,
        kind: type[_PageT],
        page_size: int,
        count: Callable[[_PageT], int],
        limit: int | None,
        filters: Mapping[str, Any],
    ) -> Iterator[_PageT]:
        if limit is not None and limit < 0:
            raise TunebaseError("A limit cannot be negative.")
        params = _query(filters)
        while limit is None or limit > 0:
            size = page_size if limit is None else min(limit, page_size)
            page = self._connection.get(path, {**params, "limit": str(size)}, kind)
            yield page
            if page.next is None:
                return
            params["cursor"] = str(page.next)
            if limit is not None:
                limit -= count(page)


def counted_unless_asked(filters: Mapping[str, Any]) -> dict[str, Any]:
    """The filters of results, leaving out the excluded ones unless they say otherwise."""
    return {**filters, "excluded": filters.get("excluded") or False}


def _with_query(path: str, filters: Mapping[str, Any]) -> str:
    return f"{path}?{urlencode(_query(filters), doseq=True, errors='backslashreplace')}"


def _text(value: Any) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _query(filters: Mapping[str, Any]) -> dict[str, str | list[str]]:
    params: dict[str, str | list[str]] = {}
    for name, wanted in filters.items():
        if wanted is None:
            continue
        if name not in _OBJECT_FILTERS:
            choices = wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
            if not choices:
                raise TunebaseError(f"The {name} filter needs at least one value.")
            params[name] = [_text(choice) for choice in choices]
            continue
        members = plain(wanted)
        if not isinstance(members, dict):
            raise TunebaseError(f"The {name} filter is a dict of the members that must match.")
        params |= {f"{_OBJECT_FILTERS[name]}.{member}": json.dumps(members[member]) for member in members}
    return params
