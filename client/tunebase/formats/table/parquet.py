"""The project's own table as Parquet."""

from typing import BinaryIO

from tunebase.formats.exporting.selection import Selection
from tunebase.formats.table.arrow import schema_for, table_of
from tunebase.formats.table.columns import flat_rows, surveyed


def write(selection: Selection, file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    with surveyed(flat_rows(selection)) as (kinds, batches):
        schema = schema_for(kinds)
        with ParquetWriter(file, schema, compression="zstd") as writer:
            for rows in batches:
                writer.write_table(table_of(rows, schema))
