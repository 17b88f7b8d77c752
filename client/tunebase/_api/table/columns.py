"""The table's layout: a row for each result, with a column for each member of its key and config."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from gzip import GzipFile
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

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
_OF_THE_RUN = (
    "algorithm",
    "group",
    "shard",
    "origin",
    "started_at",
    "finished_at",
    "versions",
    "timing",
    "tags",
)
_ROWS_AT_ONCE = 20_000
_LARGEST_INT64 = 2**63 - 1


class TypedRows(NamedTuple):
    """`kinds` has the types of each column's values, with `object` for an integer past 64 bits."""

    kinds: dict[str, set[type]]
    batches: Iterator[list[JsonObject]]


class Listings(Protocol):
    """The part of `Client` that tells about the runs and kernels of results."""

    def runs(self, **filters: Any) -> Iterator[JsonObject]: ...
    def kernels(self, **filters: Any) -> Iterator[JsonObject]: ...


def by_run(
    results: Iterable[JsonObject], client: Listings
) -> Iterator[tuple[JsonObject, Iterator[JsonObject]]]:
    """Each run with its results in order, as the routes give them. Fetched as they are read."""
    for run_id, of_the_run in groupby(results, itemgetter("run_id")):
        # A run that was deleted a moment ago has no facts any more.
        yield next(client.runs(run=run_id), {}), of_the_run


def flat_rows(selected: Iterable[JsonObject], client: Listings) -> Iterator[JsonObject]:
    """A row for each result, with the facts of its run."""
    revisions: set[tuple[str, str]] = set()
    for run, results in by_run(selected, client):
        of_the_run = {name: run.get(name) for name in _OF_THE_RUN}
        of_the_run["gpu"] = {name: fact for name, fact in (run.get("gpu") or {}).items() if name != "name"}
        # Their case means nothing, and two spellings would make two columns that import cannot tell apart.
        of_the_run["versions"] = {name.lower(): each for name, each in (run.get("versions") or {}).items()}
        once = {"run_facts": run.get("facts"), "search_space": run.get("search_space")}
        for result in results:
            result.update(of_the_run, **once)
            once = {}
            if (
                result["kernel_hash"]
                and (revision := (result["kernel"], result["kernel_hash"])) not in revisions
            ):
                revisions.add(revision)
                kernels = client.kernels(kernel=revision[0], kernel_hash=revision[1], limit=1)
                result["kernel_source"] = next(kernels, {}).get("kernel_source")
            row = {}
            for name, kind in COLUMNS.items():
                if kind is not dict:
                    row[name] = result.get(name)
                elif members := result.get(name[:-1]):
                    for member, value in members.items():
                        row[name + member] = value
            yield row


@contextmanager
def surveyed(rows: Iterator[JsonObject]) -> Iterator[TypedRows]:
    """Learn the columns, which a header needs first, while the rows wait in a temporary file."""
    found: dict[str, set[type]] = defaultdict(set)
    with tempfile.TemporaryFile() as file:
        count = 0
        with GzipFile(fileobj=file, mode="wb", compresslevel=1) as spill:
            while batch := list(islice(rows, _ROWS_AT_ONCE)):
                _note_kinds(found, batch)
                pickle.dump(batch, spill)
                count += 1
        file.seek(0)
        kinds: dict[str, set[type]] = {}
        for column, kind in COLUMNS.items():
            members = {name: types for name, types in found.items() if name.startswith(column)}
            kinds |= members if kind is dict else {column: {kind}}
        with GzipFile(fileobj=file, mode="rb") as spill:
            yield TypedRows(kinds, (pickle.load(spill) for _ in range(count)))


def _note_kinds(found: dict[str, set[type]], rows: Iterable[JsonObject]) -> None:
    for row in rows:
        for name, value in row.items():
            if name not in COLUMNS:
                kind = type(value)
                found[name].add(object if kind is int and abs(value) > _LARGEST_INT64 else kind)
