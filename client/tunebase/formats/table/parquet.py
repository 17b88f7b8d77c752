"""The project's own table as Parquet."""

from typing import BinaryIO

from tunebase._api.table.arrow import schema_for, table_of
from tunebase._api.table.columns import surveyed
from tunebase.formats.exporting.selection import Selection


def write(selection: Selection, file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    with surveyed(selection.flat_rows()) as (kinds, batches):
        schema = schema_for(kinds)
        with ParquetWriter(file, schema, compression="zstd") as writer:
            for rows in batches:
                writer.write_table(table_of(rows, schema))
