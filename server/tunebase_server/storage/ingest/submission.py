"""A checked batch, laid out column by column for the writer."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, repeat
from operator import is_not
from typing import Any, NamedTuple, TypeVar

import msgspec

from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_SOURCE_BYTES, Batch, Result, Run, latency_fault
from tunebase._model.storable import cut_error
from tunebase_server.storage.db.bulk import has_values
from tunebase_server.storage.db.identities import (
    StoredConfig,
    StoredKey,
    json_text,
    kernel_digest,
    problem_digest,
    read_configs,
    read_key,
    read_specialization,
)
from tunebase_server.storage.db.schema import results
from tunebase_server.storage.db.times import to_us

_CONVERTED: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "measured_us": ("measured_at", to_us),
    "error": ("error", cut_error),
    "facts": ("facts", lambda facts: json_text(facts) if facts else None),
}

_STORED_AS_GIVEN = [name for name in Result.__struct_fields__ if name in results.c and name not in _CONVERTED]
_kernel_digest = lru_cache(maxsize=1024)(kernel_digest)

T = TypeVar("T")


class SubmittedKernel(NamedTuple):
    digest: str
    name: str
    hash: str | None
    path: str | None
    source: str | None


class SubmittedProblem(NamedTuple):
    digest: str
    kernel_digest: str
    key: StoredKey
    key_digest: str
    specialization: StoredKey | None


@dataclass(slots=True)
class Submission:
    run: Run
    described_as: str
    kernels: list[SubmittedKernel]
    problems: list[SubmittedProblem]
    configs: list[StoredConfig]
    # For each result, the place of its problem and of its config in the two lists above.
    problem_of: list[int]
    config_of: list[int]
    # The results' own columns, less those that are null throughout.
    columns: dict[str, Sequence[Any]]
    token_name: str | None = None

    def __len__(self) -> int:
        return len(self.config_of)


def submission_of(batch: Batch[msgspec.Raw]) -> Submission:
    """Raises ValueError or a msgspec error if a result cannot be stored.

    This runs for every result of a fleet, so it works on whole columns, and loops only over distinct values.
    """
    rows = map(msgspec.structs.astuple, batch.results)
    members: dict[str, Sequence[Any]] = dict.fromkeys(Result.__struct_fields__, ())
    members.update(zip(Result.__struct_fields__, zip(*rows, strict=True), strict=False))

    for status, is_timed in set(
        zip(members["status"], map(is_not, members["latency_ms"], repeat(None)), strict=False)
    ):
        if fault := latency_fault(status, 0.0 if is_timed else None):
            raise ValueError(fault)
    columns = {name: members[name] for name in _STORED_AS_GIVEN if has_values(members[name])}
    for column, (name, convert) in _CONVERTED.items():
        if has_values(members[name]):
            columns[column] = [None if value is None else convert(value) for value in members[name]]

    raw_configs, config_of = distinct(map(bytes, members["config"]))
    revisions = (members[name] for name in ("kernel", "kernel_hash", "kernel_path", "kernel_source"))
    given = members["specialization"]
    specializations = map(msgspec.json.encode, given) if has_values(given) else repeat(b"null", len(given))
    raw_problems, places = distinct(zip(map(bytes, members["key"]), specializations, *revisions, strict=True))
    kernels = {raw: _kernel(*raw) for raw in dict.fromkeys(problem[2:] for problem in raw_problems)}
    return Submission(
        run=batch.run,
        described_as=text_hash(json_text(batch.run)),
        kernels=list(kernels.values()),
        problems=[
            problem_of(kernels[raw[2:]].digest, read_key(raw[0]), read_specialization(raw[1]))
            for raw in raw_problems
        ],
        configs=read_configs(raw_configs),
        problem_of=places,
        config_of=config_of,
        columns=columns,
    )


def source_fault(source: str | None) -> str | None:
    too_long = source and len(source.encode()) > MAX_SOURCE_BYTES
    return "the limit is 1 MiB of kernel source" if too_long else None


def distinct(values: Iterable[T]) -> tuple[list[T], list[int]]:
    """The distinct values in order, and for each value its place among them."""
    places: dict[T, int] = defaultdict(count().__next__)
    place_of = list(map(places.__getitem__, values))
    return list(places), place_of


def _kernel(name: str, revision: str | None, path: str | None, source: str | None) -> SubmittedKernel:
    if fault := source_fault(source):
        raise ValueError(fault)
    revision = revision or (text_hash(source) if source else None)
    return SubmittedKernel(_kernel_digest(name, revision), name, revision, path or None, source or None)


def problem_of(of_kernel: str, key: StoredKey, specialization: StoredKey | None) -> SubmittedProblem:
    of_key = problem_digest(of_kernel, key)
    digest = problem_digest(of_kernel, key, specialization) if specialization else of_key
    return SubmittedProblem(digest, of_kernel, key, of_key, specialization)
