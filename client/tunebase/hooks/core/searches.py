"""Reports what became of each search: whether it was reused, predicted, missed or tuned, and why."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from tunebase._host.detect import detect_host
from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import JsonObject
from tunebase._model.searches import MAX_REASON_CHARS, Outcome, SearchReport
from tunebase._model.storable import storable
from tunebase.hooks.core.environment import TunerEnvironment
from tunebase.hooks.core.settings import JobSettings


class SearchReporter:
    """One process's searches, one for each problem and GPU.

    Inductor meets a problem in many ops and times it in several stages, and all of that is one search.
    """

    def __init__(self, settings: JobSettings, spool: Callable[[bytes], object]) -> None:
        self._settings = settings
        self._spool = spool
        self._reports: dict[str, SearchReport] = {}

    def decided(
        self,
        tuner: str,
        problem: JsonObject,
        where: TunerEnvironment,
        outcome: Outcome,
        reason: str,
        **members: Any,
    ) -> None:
        """Called once the fleet has been asked. `members` are further members of the report."""
        identity = _identity(problem, where)
        if identity not in self._reports or self._reports[identity].outcome != outcome:
            self._report(identity, self._new(tuner, problem, where, outcome, reason, **members))

    def timed(
        self, tuner: str, problem: JsonObject, where: TunerEnvironment, configs: int, seconds: float
    ) -> None:
        identity = _identity(problem, where)
        report = self._reports.get(identity)
        if report is None or report.outcome == "reused":
            reason = (
                "this kind of search cannot reuse a winner"
                if self._settings.options.reuse
                else "reuse is off"
            )
            report = self._new(tuner, problem, where, "tuned", reason)
        report.configs += configs
        report.spent_s = (report.spent_s or 0) + seconds
        self._report(identity, report)

    def _new(
        self,
        tuner: str,
        problem: JsonObject,
        where: TunerEnvironment,
        outcome: Outcome,
        reason: str,
        **members: Any,
    ) -> SearchReport:
        job = self._settings
        members |= {"group": job.group, "model": job.model, "tags": job.tags, "host": detect_host()}
        members |= {"tuner": tuner, "device": where.device, "versions": where.versions, **problem}
        return SearchReport(
            id=uuid.uuid4(),
            reported_at=datetime.now(UTC),
            outcome=outcome,
            reason=storable(reason)[:MAX_REASON_CHARS],
            **storable(members),
        )

    def _report(self, identity: str, report: SearchReport) -> None:
        self._reports[identity] = report
        self._spool(msgspec.json.encode(report))


def _identity(problem: JsonObject, where: TunerEnvironment) -> str:
    return text_hash(canonical_json(storable([problem, where.device])))
