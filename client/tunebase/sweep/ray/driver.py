"""Runs a sweep on a Ray cluster: a shard for each GPU, then a joint final on one.

Ray places the actors, and restarts one whose node has died. The restarted shard asks the server what is
measured already, as any sweep does, so nothing here tracks configs.
"""

import time
import uuid
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

from tunebase._display.values import counted
from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobReport
from tunebase.sweep.ray.actor import ShardReport, SweepActor
from tunebase.sweep.ray.cluster import check_destination, connected, lay_out
from tunebase.sweep.search.shards import Shard

_MAX_RESTARTS = 5
_STOP_S = 5.0
_NODE_CHECK_S = 2.0


def run_on_ray(address: str, options: JobOptions, note: Callable[[str], None]) -> list[list[JobReport]]:
    """Returns the reports of each shard, and last those of the joint final."""
    destination = resolve(options.url, options.token, options.db)
    with connected(address) as ray:
        nodes = [node for node in ray.nodes() if node["Alive"]]
        check_destination(destination, nodes)
        layout = lay_out(nodes)
        if layout.warning:
            note(f"Warning: {layout.warning}")
        options = replace(
            options,
            url=destination.url,
            token=destination.token,
            db=destination.db,
            group=options.group or str(uuid.uuid4()),
            compilers=options.compilers or layout.compilers,
        )
        actors = _ActorGroup(ray, layout.placement, {node["NodeID"] for node in nodes}, note)
        if options.confirm:
            return actors.run([options])
        note(f"Sweeping on Ray in {counted(layout.shards, 'shard')}, as the group {options.group}")
        shards = [Shard(index, layout.shards) for index in range(layout.shards)]
        reports = actors.run([replace(options, shard=shard, joint_final="never") for shard in shards])
        if any(_identity(shard[0]) != _identity(reports[0][0]) for shard in reports):
            note(
                "Warning: the nodes differ in GPU, versions or kernel, so not all of their finalists can "
                "be timed against each other"
            )
        changed = frozenset(
            key.plan.index for shard in reports for job in shard for key in job.keys if key.screened
        )
        return reports + actors.run([replace(options, joint_final="only", changed_keys=changed)])


def _identity(report: JobReport) -> tuple[object, ...]:
    facts = report.description.run_facts
    minor_versions = {name: version.split(".")[:2] for name, version in facts["versions"].items()}
    return facts["device"]["name"], minor_versions, report.description.revision.hash


class _ActorGroup:
    """Runs jobs side by side, each in an actor of its own."""

    def __init__(
        self, ray: Any, placement: dict[str, Any], nodes: set[str], note: Callable[[str], None]
    ) -> None:
        self._ray = ray
        self._actor = ray.remote(
            max_restarts=_MAX_RESTARTS, max_task_retries=-1, max_concurrency=2, **placement
        )(SweepActor)
        self._living_nodes = nodes
        self._note = note
        self._warned: set[str] = set()

    def run(self, jobs: list[JobOptions]) -> list[list[JobReport]]:
        reports = []
        with closing(self._as_they_end(jobs)) as ends:
            for options, ended in ends:
                name = f"shard {options.shard}" if options.shard else "the final"
                for warning in ended.warnings:
                    if warning not in self._warned:
                        self._warned.add(warning)
                        self._note(f"Warning: on {ended.host}, {warning}")
                if ended.jobs is None:
                    raise TunebaseError(f"{name} on {ended.host}: {ended.error}")
                if not all(job.was_delivered for job in ended.jobs):
                    self._note(
                        f"Warning: results wait in the spool of {ended.host}; `tunebase sync` sends them"
                    )
                counts = ", ".join(f"{count:,} {status}" for status, count in ended.statuses.most_common())
                self._note(f"  {name} on {ended.host}: {counts or 'nothing to time'}")
                reports.append(ended.jobs)
        return reports

    def _as_they_end(self, jobs: list[JobOptions]) -> Generator[tuple[JobOptions, ShardReport], None, None]:
        running: dict[Any, tuple[Any, JobOptions]] = {}
        try:
            for options in jobs:
                actor = self._actor.remote()
                running[actor.run.remote(options)] = actor, options
            while running:
                due = time.monotonic() + _NODE_CHECK_S
                while running and (left := due - time.monotonic()) > 0:
                    for call in self._ray.wait(list(running), timeout=left)[0]:
                        actor, options = running.pop(call)
                        ended = self._result(call)
                        self._ray.kill(actor)  # its GPU may be awaited by the shard of a dead node
                        yield options, ended
                self._report_dead_nodes()
        finally:
            self._stop(running)

    def _result(self, call: Any) -> ShardReport:
        try:
            ended: ShardReport = self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise TunebaseError(
                f"Ray could not run a shard ({reason}). Every node needs this version of tunebase: in its "
                "clone, run pip install '.[ray,worker]'. The results so far are kept."
            ) from None
        return ended

    def _report_dead_nodes(self) -> None:
        for node in self._ray.nodes():
            if node["Alive"]:
                self._living_nodes.add(node["NodeID"])
            elif node["NodeID"] in self._living_nodes:
                self._living_nodes.remove(node["NodeID"])
                self._note(
                    f"Warning: the node {node['NodeManagerHostname']} is gone; "
                    "what it left undone runs elsewhere as soon as there is room"
                )

    def _stop(self, running: dict[Any, tuple[Any, JobOptions]]) -> None:
        for actor, _ in running.values():
            actor.stop.remote()
        if running:
            self._ray.wait(list(running), num_returns=len(running), timeout=_STOP_S)
        for actor, _ in running.values():
            self._ray.kill(actor)
