"""Backends against each other, and what tuning gained for each model."""

from collections import defaultdict

from sqlalchemy import Connection

from tunebase._display.values import counted
from tunebase_server.analysis.compare.backends import (
    ATEN,
    BackendSpeedup,
    KernelSpeedup,
    backend_speedups,
    by_op,
)
from tunebase_server.analysis.compare.common import Comparison
from tunebase_server.analysis.compare.gains import TuningGain, gains
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader, RunPart

_AGAINST = {
    "baseline": "baseline: the one that the sweep names.",
    "aten": "aten: PyTorch's own call, which runs if nothing is tuned.",
    "median config": (
        "median config: the middle one of the recorded configs, used if there is no baseline. "
        "It is not any tuner's default."
    ),
}


class BackendComparison(Comparison, kw_only=True):
    items: list[BackendSpeedup]
    ops: list[KernelSpeedup]


class ModelComparison(Comparison, kw_only=True):
    items: list[TuningGain]


def compare_backends(connection: Connection, filters: Filters) -> BackendComparison:
    reader = ResultReader(connection, ReadBudget())
    problems = reader.problems(reader.take(reader.find(filters)))
    compared = [backend_speedups(problem) for problem in problems]
    items = [each for of_problem in compared for each in of_problem]
    notes = []
    if any(each.rival == ATEN for each in items):
        notes.append("aten is PyTorch's own call: on NVIDIA, cuBLAS for products and cuDNN for convolutions.")
    if alone := compared.count([]):
        notes.append(
            f"Left out: {counted(alone, 'problem')} on which no two backends have comparable timings."
        )
        if any(each.rival == ATEN for each in items):
            notes.append("Inductor's console lists its ten fastest choices, which can hide a clear loser.")
    return BackendComparison(items=items, ops=by_op(items), truncated=reader.coverage.truncated, notes=notes)


def compare_models(connection: Connection, filters: Filters) -> ModelComparison:
    reader = ResultReader(connection, ReadBudget())
    models: dict[str | None, list[RunPart]] = defaultdict(list)
    for each in reader.find(filters):
        models[each.model].append(each)
    found = [gains(model, reader.problems(reader.take(parts))) for model, parts in models.items()]
    items = sorted((gain for of_model, _ in found for gain in of_model), key=lambda gain: gain.model or "")
    notes = [_AGAINST[against] for against in sorted({gain.against for gain in items})]
    if left_out := sum(count for _, count in found):
        notes.append(
            f"Left out: {counted(left_out, 'problem')} with no timed winner, or no other config to compare "
            "it with."
        )
    return ModelComparison(items=items, truncated=reader.coverage.truncated, notes=notes)
