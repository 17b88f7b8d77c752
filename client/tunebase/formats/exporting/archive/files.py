"""The archive's Parquet files. Results lie in a folder for each month of arrival."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from tunebase._api.table.arrow import pa  # First, for its message where pyarrow is missing.

# isort: split
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tunebase._model.records import JsonObject
from tunebase.formats.exporting.archive.folder import Folder
from tunebase.formats.exporting.archive.views import SCHEMAS, times

# A month's last file is written again with the new rows, until it has half of this size.
BYTES_A_FILE = 128 * 2**20
# In memory, for all open files together.
_BYTES_A_ROW_GROUP = 64 * 2**20
_ROWS_A_READ = 10_000
_RESULTS = SCHEMAS["results"]
IDENTITY = pa.schema(_RESULTS.field(name) for name in ("run_id", "seq", "received_at"))


class _File:
    """Holds rows until they make a row group."""

    def __init__(self, path: Path, schema: "pa.Schema") -> None:
        self.path = path
        self.held_bytes = 0
        self._held: list[pa.Table] = []
        self._writer = pq.ParquetWriter(path, schema, compression="zstd")

    def add(self, table: "pa.Table") -> None:
        self._held.append(table)
        self.held_bytes += table.nbytes
        if self.held_bytes >= _BYTES_A_ROW_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.concat_tables(self._held))
        self._held, self.held_bytes = [], 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._writer:
            if error is None:
                self.flush()


def write_file(path: Path, schema: "pa.Schema", tables: Iterable["pa.Table"]) -> None:
    with _File(path, schema) as file:
        for table in tables:
            file.add(table)


class NewResults(ExitStack):
    """Stages a file for each month that gets results."""

    def __init__(self, folder: Folder) -> None:
        super().__init__()
        self._folder = folder
        self._files: dict[int, _File] = {}

    @property
    def is_full(self) -> bool:
        return any(file.path.stat().st_size >= BYTES_A_FILE for file in self._files.values())

    def add(self, table: "pa.Table") -> None:
        months = _months(table["received_at"])
        distinct = pc.unique(months).to_pylist()
        for month in distinct:
            self._file(month).add(table.filter(pc.equal(months, month)) if len(distinct) > 1 else table)
        files = self._files.values()
        while sum(file.held_bytes for file in files) > _BYTES_A_ROW_GROUP:
            max(files, key=lambda file: file.held_bytes).flush()

    def ensure_a_file(self) -> None:
        """Engines take a table's columns from its files, and fail on a folder that has none."""
        if not (self._files or files_of_results(self._folder.path)):
            now = datetime.now(UTC)
            self._file(100 * now.year + now.month)

    def _file(self, month: int) -> _File:
        if month not in self._files:
            partition = _partition(self._folder, month)
            parts = _parts(partition)
            number = int(parts[-1].stem.removeprefix("part-")) if parts else 0
            continues = bool(parts) and _has_room(parts[-1])
            path = partition / f"part-{number + (not continues):06}.parquet"
            file = self._files[month] = self.enter_context(_File(self._folder.staged(path), _RESULTS))
            for table in _tables(path) if continues else ():
                file.add(table)
        return self._files[month]


def stage_without(folder: Folder, unfinished: list[JsonObject]) -> None:
    """Stage the files that hold any of these unfinished results, without them."""
    arrivals = times([each["received_at"] for each in unfinished])
    run_ids, seqs = (pa.array([each[name] for each in unfinished]) for name in ("run_id", "seq"))
    unwanted = identities(pa.table({"run_id": run_ids, "seq": seqs, "received_at": arrivals}))
    first, last = pc.min_max(arrivals).values()
    may_be = [("status", "=", "unfinished"), ("received_at", ">=", first), ("received_at", "<=", last)]

    def is_unwanted(table: "pa.Table") -> "pa.Array":
        return pc.is_in(identities(table), unwanted)

    for month in pc.unique(_months(arrivals)).to_pylist():
        for path in _parts(_partition(folder, month)):
            found = pq.read_table(path, columns=IDENTITY.names, filters=may_be)
            if pc.any(is_unwanted(found)).as_py():
                kept = (table.filter(pc.invert(is_unwanted(table))) for table in _tables(path))
                write_file(folder.staged(path), pq.read_schema(path), kept)


def files_of_results(archive: Path) -> list[Path]:
    return sorted((archive / "results").glob("*/*.parquet"))


def identities(table: "pa.Table") -> "pa.Array":
    """A run that was deleted and sent again has the same ids, at another time."""
    parts = (table["run_id"], table["seq"], table["received_at"].cast(pa.int64()))
    return pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), " ")


def _months(arrivals: "pa.Array") -> "pa.Array":
    """As 202612. With no time zone, Arrow needs no database of zones."""
    in_utc = arrivals.cast(pa.timestamp("us"))
    return pc.add(pc.multiply(pc.year(in_utc), 100), pc.month(in_utc))


def _partition(folder: Folder, month: int) -> Path:
    return folder.path / "results" / f"received_month={month // 100:04}-{month % 100:02}"


def _parts(partition: Path) -> list[Path]:
    return sorted(partition.glob(f"part-{'[0-9]' * 6}.parquet"))


def _has_room(path: Path) -> bool:
    """A file of another release may have other columns."""
    return path.stat().st_size < BYTES_A_FILE / 2 and pq.read_schema(path) == _RESULTS


def _tables(path: Path) -> Iterator["pa.Table"]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_ROWS_A_READ, [group], use_threads=False):
                yield pa.Table.from_batches([batch])
