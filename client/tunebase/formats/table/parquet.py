"""Writes the project's own table as Parquet."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO

from tunebase._api.table.arrow import schema_for, table_of
from tunebase._api.table.columns import surveyed
from tunebase.formats.exporting.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

# A row group is held in memory until it has this many bytes. Readers are slow on many small ones.
_BYTES_A_ROW_GROUP = 16 * 2**20


def write(selection: Selection, file: BinaryIO) -> None:
    with surveyed(selection.table_pages()) as (kinds, pages):
        schema = schema_for(kinds)
        write_row_groups((table_of(page, schema) for page in pages), schema, file)


def write_row_groups(tables: Iterable["pa.Table"], schema: "pa.Schema", file: BinaryIO) -> None:
    """Write one Parquet file from tables of any size, which are read as they are needed."""
    from pyarrow import concat_tables
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, schema, compression="zstd") as writer:
        held, size = [], 0
        for table in tables:
            held.append(table)
            size += table.nbytes
            if size >= _BYTES_A_ROW_GROUP:
                writer.write_table(concat_tables(held))
                held, size = [], 0
        if held:
            writer.write_table(concat_tables(held))
