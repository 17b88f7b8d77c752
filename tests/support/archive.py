"""Writes an archive, and reads it in DuckDB as the manual says."""

from support.manual import reference_blocks
from tunebase import Client
from tunebase.formats.exporting.selection import Selection


def export(server, folder):
    """How many results were added. In this process, since importing pyarrow would be most of the cost."""
    from tunebase.formats.exporting.archive import update

    with Client(server.url) as client:
        update.write(selection := Selection(client, {}, lambda _: None), folder)
    return selection.count


def opened(folder):
    import duckdb

    duck = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    for block in reference_blocks("archive.md", "sql"):
        duck.execute(block.replace("'archive/", f"'{folder}/"))
    return duck


def archived(folder):
    """The run and seq of each row in the files of results."""
    import pyarrow.parquet as pq

    tables = (pq.ParquetFile(file).read(["run_id", "seq"]) for file in folder.glob("results/*/*"))
    return sorted((row["run_id"], row["seq"]) for table in tables for row in table.to_pylist())
