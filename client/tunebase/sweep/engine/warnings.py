"""Warns, once each, where timings are not what the user takes them for."""

from tunebase._tuning.measure.sensors import gpus_in_use
from tunebase.sweep.engine.protocols import KeyReport, Listener
from tunebase.sweep.worker.messages import Introduction

_SHARED = "another process is using {}, so timings there may be slow and noisy"


class Cautions:
    """Make it before any timing process starts, since whoever is on a GPU by then is a stranger."""

    def __init__(self, timing: str | None) -> None:
        self._timing = timing
        self._taken = gpus_in_use()
        self._pending: list[str] = []
        self._knows_of_sharing = False

    def meet(self, introduction: Introduction) -> None:
        method = introduction.run_facts["timing"]
        if self._timing not in (None, method["cache"], method["launch"]):
            self._pending.append(
                f"--timing {self._timing} needs a GPU; here a wall clock times eager calls, with a warm cache"
            )
        ours = [facts["device"].get("uuid") for facts in introduction.gpus]
        if shared := [uuid for uuid in ours if uuid in self._taken]:
            self._knows_of_sharing = True
            self._pending.append(_SHARED.format(", ".join(shared)))

    def tell(self, listener: Listener, report: KeyReport) -> None:
        outcomes = [*report.screened.values(), *report.finals.values()]
        if not self._knows_of_sharing and any(each.conditions.get("other_processes") for each in outcomes):
            self._knows_of_sharing = True
            self._pending.append(_SHARED.format("a GPU of this sweep"))
        while self._pending:
            listener.warn(self._pending.pop(0))
