"""Gives ids to kernels, problems, configs and environments, and stores each the first time it is seen.

Every transaction takes environments, runs, kernels, problems and configs in that order, each sorted. Two
batches that share new rows may wait for each other, but never deadlock.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, Protocol, TypeVar

import msgspec
from sqlalchemy import Connection, Table, select

from tunebase_server.storage.db import bulk, schema
from tunebase_server.storage.db.identities import (
    StoredConfig,
    StoredEnvironment,
    key_term,
    specialization_term,
)
from tunebase_server.storage.ingest.sources import missing_sources
from tunebase_server.storage.ingest.submission import SubmittedKernel, SubmittedProblem

_LARGEST_CACHE = 100_000
_TERMS_AT_ONCE = 50_000


class _HasDigest(Protocol):
    @property
    def digest(self) -> str: ...


Item = TypeVar("Item", bound=_HasDigest)


class Interner:
    """Remembers ids across transactions, so it must be thrown away after one that did not commit."""

    def __init__(self) -> None:
        self._ids: dict[str, dict[str, int]] = {}
        self._have_paths: set[int] = set()
        # The digest of each run's description, by uuid. Only a guess: another process may have changed it.
        self.descriptions: dict[str, str] = {}

    def remember_descriptions(self, descriptions: Mapping[str, str]) -> None:
        if len(self.descriptions) > _LARGEST_CACHE:
            self.descriptions.clear()
        self.descriptions.update(descriptions)

    def kernels(self, connection: Connection, kernels: Sequence[SubmittedKernel]) -> dict[str, int]:
        sources = missing_sources(connection, {k.digest: k.source for k in reversed(kernels) if k.source})
        ids, _ = self._intern(connection, schema.kernels, kernels, lambda k: {"name": k.name, "hash": k.hash})
        if len(self._have_paths) > _LARGEST_CACHE:
            self._have_paths.clear()
        for kernel in sorted(kernels, key=lambda kernel: kernel.digest):
            kernel_id = ids[kernel.digest]
            if kernel.path and kernel_id not in self._have_paths:
                _fill_in(connection, kernel_id, "path", kernel.path)
                self._have_paths.add(kernel_id)
            if source := sources.pop(kernel.digest, None):
                _fill_in(connection, kernel_id, "source", source)
        return ids

    def problems(
        self, connection: Connection, problems: Iterable[SubmittedProblem], kernel_ids: Mapping[str, int]
    ) -> dict[str, int]:
        ids, new = self._intern(
            connection,
            schema.problems,
            problems,
            lambda problem: {
                "kernel_id": kernel_ids[problem.kernel_digest],
                "key": problem.key.text,
                "key_digest": problem.key_digest,
                "specialization": problem.specialization and problem.specialization.text,
            },
        )
        terms = (
            (term(name, value), ids[problem.digest])
            for problem in new
            for term, members in ((key_term, problem.key), (specialization_term, problem.specialization))
            if members
            for name, value in msgspec.json.decode(members.text).items()
        )
        while some := sorted(islice(terms, _TERMS_AT_ONCE)):
            columns = bulk.to_columns(("term", "problem_id"), some)
            bulk.insert(connection, schema.key_terms, columns, "DO NOTHING")
        return ids

    def configs(self, connection: Connection, configs: Iterable[StoredConfig]) -> dict[str, int]:
        return self._intern(
            connection, schema.configs, configs, lambda c: {"config": c.text, "members": c.members}
        )[0]

    def environments(
        self, connection: Connection, environments: Iterable[StoredEnvironment]
    ) -> dict[str, int]:
        table = schema.environments
        spellings: dict[str, str] = {}

        def row(environment: StoredEnvironment) -> dict[str, Any]:
            # One spelling for each device, so that SQL can group by it.
            identity, device = environment.device_identity, environment.device
            if identity and device:
                stored = connection.scalar(
                    select(table.c.device).filter_by(device_identity=identity).limit(1)
                )
                spelling = spellings.setdefault(identity, stored or device)
                label = spelling + environment.label.removeprefix(device)
                environment = environment._replace(device=spelling, label=label)
            return environment._asdict()

        return self._intern(connection, table, environments, row)[0]

    def _intern(
        self,
        connection: Connection,
        table: Table,
        items: Iterable[Item],
        row_of: Callable[[Item], dict[str, Any]],
    ) -> tuple[dict[str, int], list[Item]]:
        """Return ids by digest, for these items and maybe more, and the items that were not stored yet."""
        ids = self._ids.setdefault(table.name, {})
        if len(ids) > _LARGEST_CACHE:
            ids.clear()
        unknown: dict[str, Item] = {}
        for item in items:
            if item.digest not in ids:
                unknown.setdefault(item.digest, item)
        ids.update(_stored_ids(connection, table, list(unknown)))
        new = [unknown[digest] for digest in sorted(unknown) if digest not in ids]
        if new:
            rows = [{"digest": item.digest, **row_of(item)} for item in new]
            columns = {name: [row[name] for row in rows] for name in rows[0]}
            bulk.insert(connection, table, columns, "(digest) DO NOTHING")
            ids.update(_stored_ids(connection, table, columns["digest"]))
        return ids, new


def _fill_in(connection: Connection, kernel_id: int, column: str, value: str) -> None:
    update = schema.kernels.update().filter_by(id=kernel_id, **{column: None})
    connection.execute(update.values({column: value}))


def _stored_ids(connection: Connection, table: Table, digests: Iterable[str]) -> dict[str, int]:
    return {row[0]: row[1] for row in _ids_by_digest(table).rows(connection, digests)}


@cache
def _ids_by_digest(table: Table) -> bulk.ListLookup:
    return bulk.ListLookup(select(table.c.digest, table.c.id), table.c.digest)
