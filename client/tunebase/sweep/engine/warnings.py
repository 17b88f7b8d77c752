"""Warns, once each, of a GPU that is shared and of a timing method that cannot be used."""

from tunebase._tuning.measure.sensors import gpus_in_use
from tunebase.sweep.engine.protocols import KeyReport, ResultListener
from tunebase.sweep.worker.messages import SweepDescription

_SHARED = "another process is using {}, so timings there may be slow and noisy"


class TimingWarnings:
    """Make it before any timing process starts: a process that is on a GPU by then is not the sweep's."""

    def __init__(self, timing: str | None) -> None:
        self._timing = timing
        self._taken = gpus_in_use()
        self._pending: list[str] = []
        self._knows_of_sharing = False

    def check_devices(self, description: SweepDescription) -> None:
        method = description.run_facts["timing"]
        if self._timing not in (None, method["cache"], method["launch"]):
            self._pending.append(
                f"--timing {self._timing} needs a GPU; here a wall clock times eager calls, with a warm cache"
            )
        ours = [facts["device"].get("uuid") for facts in description.gpus]
        if shared := [uuid for uuid in ours if uuid in self._taken]:
            self._knows_of_sharing = True
            self._pending.append(_SHARED.format(", ".join(shared)))

    def emit(self, listener: ResultListener, report: KeyReport) -> None:
        outcomes = [*report.screened.values(), *report.finals.values()]
        if not self._knows_of_sharing and any(each.conditions.get("other_processes") for each in outcomes):
            self._knows_of_sharing = True
            self._pending.append(_SHARED.format("a GPU of this sweep"))
        while self._pending:
            listener.warn(self._pending.pop(0))
