"""Keeps a kernel's source for as long as the kernel has runs.

No process remembers that a source is stored, since another may delete it. On Postgres, a batch that brings
sources shares a lock that a deletion takes alone. So a deletion sees the batch's results, or the batch sees
that the source is gone.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, exists, select

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.schema import kernels, run_problems

_LOCK = int.from_bytes(b"sources")
_WITH_SOURCE = bulk.ListLookup(
    select(kernels.c.digest).where(kernels.c.source.is_not(None)), kernels.c.digest
)


def missing_sources(connection: Connection, sources: Mapping[str, str]) -> dict[str, str]:
    """Those that are not stored, by their kernel's digest. The others stay until the transaction ends."""
    if sources and connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock_shared({_LOCK})")
    stored = {row[0] for row in _WITH_SOURCE.rows(connection, sources)}
    return {digest: source for digest, source in sources.items() if digest not in stored}


def delete_unused_sources(connection: Connection, kernel_ids: Collection[int]) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
    unused = select(kernels.c.digest).where(
        bulk.among(kernels.c.id, kernel_ids),
        kernels.c.source.is_not(None),
        ~exists().where(run_problems.c.kernel_id == kernels.c.id),
    )
    # In the order in which ingest updates kernels.
    for digest in sorted(connection.scalars(unused)):
        connection.execute(kernels.update().filter_by(digest=digest).values(source=None))
