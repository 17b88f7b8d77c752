"""A process that runs a spec's rewrite and rules, and launches nothing.

It serves a dry run, and the search of a space that is too large to be planned ahead.
"""

from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase._tuning.process.deadlines import Deadlines
from tunebase._tuning.process.fork_server import ForkServer, WorkerProcess
from tunebase.sweep.spec.launches import SweepSource
from tunebase.sweep.spec.loading import SpecFile, load_sweep
from tunebase.sweep.spec.plan import allowed_configs, make_plan
from tunebase.sweep.spec.space import Config
from tunebase.sweep.spec.spec import Target
from tunebase.sweep.worker.messages import SpecFault
from tunebase.sweep.worker.roles import PLANNER_ROLE


@dataclass(frozen=True)
class SpaceOutline:
    kernel: str
    target: Target
    search_space: dict[str, Any]


class Planner:
    """The handle on that process, which starts at first use. With no target it plans for this host."""

    def __init__(
        self, fork_server: ForkServer, spec: SweepSource, target: Target | None, deadlines: Deadlines
    ) -> None:
        self._fork_server, self._spec, self._target = fork_server, spec, target
        self._limit_s = deadlines.seconds("setup")
        self._child: WorkerProcess | None = None

    def outline(self) -> SpaceOutline:
        outline: SpaceOutline = self._ask("outline")
        return outline

    def allowed(self, key: int, candidates: list[int]) -> dict[int, Config]:
        configs: dict[int, Config] = self._ask((key, candidates))
        return configs

    def close(self) -> None:
        if self._child:
            self._child.abandon()

    def _ask(self, question: object) -> Any:
        child = self._child = self._child or self._fork_server.start(PLANNER_ROLE, self._spec, self._target)
        child.send(question)
        in_time = child.connection.poll(self._limit_s)
        answer = child.receive() if in_time else None
        if isinstance(answer, SpecFault):
            raise TunebaseError(answer.error)
        if answer is None:
            ending = child.end()[0]
            self._child = None
            reason = f"its process {ending}" if in_time else f"it took more than {self._limit_s:g} s"
            raise TunebaseError(f"planning {self._spec.path.name} failed: {reason}")
        return answer


def main(connection: Connection, spec: SpecFile, target: Target | None) -> None:
    from tunebase.sweep.worker.device import open_device

    try:
        sweep = load_sweep(spec)
        target = target or open_device().target
        while True:
            match connection.recv():
                case "outline":
                    connection.send(SpaceOutline(sweep.name, target, make_plan(sweep, target).search_space))
                case (key, candidates):
                    connection.send(allowed_configs(sweep, candidates, key, target))
    except TunebaseError as error:
        connection.send(SpecFault(str(error)))
