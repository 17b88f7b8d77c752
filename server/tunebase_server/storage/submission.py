"""A checked batch, laid out column by column for the writer."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from tunebase._identity import text_hash
from tunebase._records import Batch, Result, Run
from tunebase._storable import cut_error
from tunebase_server.storage.identities import Config, Key, json_text, kernel_digest, read_config, read_key
from tunebase_server.storage.times import to_us

_STORED_AS_GIVEN = (
    "seq",
    "status",
    "stage",
    "latency_ms",
    "spread_ms",
    "samples",
    "checked",
    "baseline",
    "source_status",
    "compile_s",
    "registers",
    "spills",
    "shared_bytes",
    "generation",
    "elapsed_s",
)


@dataclass(slots=True)
class Kernel:
    digest: str
    name: str
    hash: str | None
    path: str | None = None
    source: str | None = None


class Problem(NamedTuple):
    digest: str
    kernel_digest: str
    key: Key


@dataclass(slots=True)
class Submission:
    run: Run
    described_as: str
    kernels: list[Kernel]
    problems: list[Problem]
    configs: list[Config]
    # One value for each result. Problems and configs are named by digest until they have ids.
    problem_digests: list[str]
    config_digests: list[str]
    columns: dict[str, list[Any]]

    def __len__(self) -> int:
        return len(self.config_digests)


def submission_of(batch: Batch[msgspec.Raw]) -> Submission:
    results = batch.results
    columns = {name: list(map(attrgetter(name), results)) for name in _STORED_AS_GIVEN}
    columns["measured_us"] = [to_us(result.measured_at) for result in results]
    columns["error"] = [result.error and cut_error(result.error) for result in results]
    columns["facts"] = [json_text(result.facts) if result.facts else None for result in results]

    raw_configs = [bytes(result.config) for result in results]
    configs = {raw: read_config(raw) for raw in dict.fromkeys(raw_configs)}

    kernels = _kernels(results)
    raw_problems = [(result.kernel, result.kernel_hash, bytes(result.key)) for result in results]
    problems = {raw: _problem(kernels[raw[:2]], read_key(raw[2])) for raw in dict.fromkeys(raw_problems)}
    return Submission(
        run=batch.run,
        described_as=text_hash(json_text(batch.run)),
        kernels=list(kernels.values()),
        problems=list(problems.values()),
        configs=list(configs.values()),
        problem_digests=[problems[raw].digest for raw in raw_problems],
        config_digests=[configs[raw].digest for raw in raw_configs],
        columns=columns,
    )


def _kernels(results: list[Result[msgspec.Raw]]) -> dict[tuple[str, str | None], Kernel]:
    kernels: dict[tuple[str, str | None], Kernel] = {}
    for result in results:
        if not result.kernel_hash:
            result.kernel_hash = text_hash(result.kernel_source) if result.kernel_source else None
        revision = (result.kernel, result.kernel_hash)
        kernel = kernels.get(revision)
        if kernel is None:
            kernel = kernels[revision] = Kernel(kernel_digest(*revision), *revision)
        kernel.path = kernel.path or result.kernel_path or None
        kernel.source = kernel.source or result.kernel_source or None
    return kernels


def _problem(kernel: Kernel, key: Key) -> Problem:
    return Problem(text_hash(kernel.digest + key.digest), kernel.digest, key)
