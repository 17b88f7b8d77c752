"""The table's layout: a row for each result, with a column for each member of its key and config."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from gzip import GzipFile
from itertools import chain
from typing import Any, NamedTuple

from tunebase._api.table.pages import PageColumns, ResultColumn, size_of
from tunebase._model.records import JsonObject

# In the order of the table. A name that ends in a dot stands for the members of that object.
COLUMNS: dict[str, type] = {
    **dict.fromkeys(["kernel", "device"], str),
    **dict.fromkeys(["key.", "config."], dict),
    "status": str,
    **dict.fromkeys(["latency_ms", "spread_ms"], float),
    "samples": int,
    "stage": str,
    "checked": bool,
    **dict.fromkeys(["baseline", "error", "source_status"], str),
    "compile_s": float,
    **dict.fromkeys(["registers", "spills", "shared_bytes", "generation"], int),
    "elapsed_s": float,
    **dict.fromkeys(
        ["measured_at", "kernel_hash", "kernel_path", "config_hash", "environment", "run_id"], str
    ),
    "seq": int,
    **dict.fromkeys(["host", "tuner", "algorithm", "model"], str),
    **dict.fromkeys(["group", "shard", "origin", "started_at", "finished_at"], str),
    **dict.fromkeys(["gpu.", "versions.", "timing.", "tags.", "facts.", "specialization."], dict),
    # These are long, so only the first row of a run or kernel revision has them.
    **dict.fromkeys(["run_facts", "search_space"], object),
    "kernel_source": str,
}
# The objects whose members may be any JSON value.
FREE_FORM = ("key.", "config.", "tags.", "facts.", "specialization.")
_LARGEST_INT64 = 2**63 - 1


class SurveyedPages(NamedTuple):
    """`kinds` has the types of each column's values, with `object` for an integer past 64 bits."""

    kinds: dict[str, set[type]]
    pages: Iterator[PageColumns]


def table_pages(pages: Iterable[PageColumns]) -> Iterator[PageColumns]:
    """The server's pages with just `COLUMNS`. A name that ends in a dot has whole objects as values."""
    last_run: set[Hashable] = set()
    revisions: set[Hashable] = set()
    for page in pages:
        table = {name: page[name.removesuffix(".")] for name in COLUMNS}
        table["gpu."] = _changed(page["gpu"], lambda gpu: {n: v for n, v in gpu.items() if n != "name"})
        # Their case means nothing, and two spellings would make two columns that import cannot tell apart.
        table["versions."] = _changed(page["versions"], lambda each: {n.lower(): v for n, v in each.items()})

        run_ids, hashes = page["run_id"], page["kernel_hash"]
        rows = _first_rows(run_ids, run_ids.values, last_run)
        table |= {name: _only_in(rows, page[name], size_of(page)) for name in ("run_facts", "search_space")}
        last_run = set(run_ids.values[-1:])

        named = list(zip(page["kernel"].values, hashes.values, strict=True))
        rows = [row for row in _first_rows(hashes, named, revisions) if hashes.at(row)]
        table["kernel_source"] = _only_in(rows, page["kernel_source"], size_of(page))
        revisions.update(named)
        yield table


def column_named(page: PageColumns, name: str, absent: Any = None) -> ResultColumn:
    """A column of the table, such as `status` or `key.M`. An object that lacks the member gives `absent`."""
    group, dot, member = name.partition(".")
    column = page[group + dot]
    if not dot:
        return column
    return ResultColumn(
        [each.get(member, absent) if each else absent for each in column.values], column.places
    )


@contextmanager
def surveyed(pages: Iterable[PageColumns]) -> Iterator[SurveyedPages]:
    """Learn the columns, which a header needs first, while the table's pages wait in a temporary file."""
    found: dict[str, dict[str, set[type]]] = {
        name: defaultdict(set) for name, kind in COLUMNS.items() if kind is dict
    }
    with tempfile.TemporaryFile() as file:
        count = 0
        with GzipFile(fileobj=file, mode="wb", compresslevel=1) as spill:
            for page in pages:
                for group, members in found.items():
                    _note_kinds(members, page[group].values)
                pickle.dump(page, spill)
                count += 1
        file.seek(0)
        kinds: dict[str, set[type]] = {}
        for name, kind in COLUMNS.items():
            kinds |= {name + m: types for m, types in found[name].items()} if kind is dict else {name: {kind}}
        with GzipFile(fileobj=file, mode="rb") as spill:
            yield SurveyedPages(kinds, (pickle.load(spill) for _ in range(count)))


def _note_kinds(found: dict[str, set[type]], objects: list[JsonObject | None]) -> None:
    for name, value in chain.from_iterable(map(dict.items, filter(None, objects))):
        kind = type(value)
        found[name].add(object if kind is int and abs(value) > _LARGEST_INT64 else kind)


def _changed(column: ResultColumn, change: Callable[[JsonObject], JsonObject]) -> ResultColumn:
    return ResultColumn([each and change(each) for each in column.values], column.places)


def _first_rows(column: ResultColumn, names: list[Any], seen: set[Hashable]) -> list[int]:
    """The first row of each of a shared column's values, unless its name was seen on an earlier page."""
    places = column.places or []
    first = dict(zip(reversed(places), reversed(range(len(places))), strict=True))
    return [row for place, row in first.items() if names[place] not in seen]


def _only_in(rows: list[int], column: ResultColumn, size: int) -> ResultColumn:
    """The column's values in these rows, and null in all others."""
    values, places = [None], [0] * size
    for row in rows:
        if (value := column.at(row)) is not None:
            places[row] = len(values)
            values.append(value)
    return ResultColumn(values, places)
