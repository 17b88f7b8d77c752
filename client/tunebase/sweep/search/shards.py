"""Splits a sweep between processes that never talk to each other."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import config_hash
from tunebase.sweep.spec.plan import SweepPlan

SLURM_INDEX = "SLURM_ARRAY_TASK_ID"
KUBERNETES_INDEX = "JOB_COMPLETION_INDEX"


@dataclass(frozen=True)
class Shard:
    """One of `count` parts of a sweep, numbered from 0."""

    index: int
    count: int

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def share_of(self, total: int) -> int:
        return total // self.count + (self.index < total % self.count)


class ShardAssignment:
    """Which shard a config belongs to. That depends on the plan alone, never on a search or on history.

    A config is in the same shard on every key, so only one host compiles it. Configs that the rules allow on
    the same keys are assigned in turn, in the order of their hashes, which mixes cheap and costly ones.
    """

    def __init__(self, plan: SweepPlan, count: int) -> None:
        self._count = count
        self._places: dict[str, int] = {}
        if count > 1 and plan.grid is None:
            allowed_on = dict.fromkeys(plan.configs, 0)
            for place, key in enumerate(plan.keys):
                for candidate in key.candidates:
                    allowed_on[candidate] |= 1 << place
            ordered = sorted(
                (keys, config_hash(plan.configs[each])) for each, keys in allowed_on.items() if keys
            )
            self._places = {identity: place for place, (_, identity) in enumerate(ordered)}

    def owner(self, identity: str) -> int:
        return self._places.get(identity, int(identity, 16)) % self._count


def parse_shard(text: str, environment: Mapping[str, str]) -> Shard:
    """Read `I/N`, or `auto` or `auto/N`, which take what is missing from the scheduler's variables."""
    match = re.fullmatch(r"(auto|\d{1,9})(?:/0*([1-9]\d{0,8}))?", text)
    count = int(match[2]) if match and match[2] else None
    if match and match[1] == "auto":
        return _from_scheduler(count, environment)
    if not match or count is None or int(match[1]) >= count:
        raise TunebaseError(
            f"--shard takes I/N with I from 0 to N - 1, such as 0/4, or auto or auto/N, not {text!r}."
        )
    return Shard(int(match[1]), count)


def scheduler_group(environment: Mapping[str, str]) -> str | None:
    """A name that the tasks of one Slurm array or Kubernetes indexed job share."""
    if job := environment.get("SLURM_ARRAY_JOB_ID"):
        return f"slurm-{job}"
    job, _, index = environment.get("HOSTNAME", "").rpartition("-")  # an indexed pod's is JOB-INDEX
    return f"kubernetes-{job}" if job and index == environment.get(KUBERNETES_INDEX) else None


def _from_scheduler(count: int | None, environment: Mapping[str, str]) -> Shard:
    if environment.get(SLURM_INDEX):
        return _from_slurm(count, environment)
    if not environment.get(KUBERNETES_INDEX):
        raise TunebaseError(f"--shard auto needs {SLURM_INDEX} or {KUBERNETES_INDEX}, and neither is set.")
    if count is None:
        raise TunebaseError(
            "Kubernetes does not tell a pod how many completions its job has. Give that number as --shard "
            "auto/N."
        )
    index = _number(environment, KUBERNETES_INDEX)
    if index >= count:
        raise TunebaseError(f"{KUBERNETES_INDEX} is {index}, so the job has more than {count} completions.")
    return Shard(index, count)


def _from_slurm(count: int | None, environment: Mapping[str, str]) -> Shard:
    task = _number(environment, SLURM_INDEX)
    if count is not None:
        # By the task's own id, so that a task that is submitted again alone gets the same shard.
        first, last = (_number(environment, f"SLURM_ARRAY_TASK_{end}", task) for end in ("MIN", "MAX"))
        if last - first >= count:
            raise TunebaseError(f"The array's tasks {first} to {last} do not fit into {count} shards.")
        return Shard(task % count, count)
    count = _number(environment, "SLURM_ARRAY_TASK_COUNT")
    first = _number(environment, "SLURM_ARRAY_TASK_MIN", 0)
    last = _number(environment, "SLURM_ARRAY_TASK_MAX", first + count - 1)
    tasks = range(first, last + 1, _number(environment, "SLURM_ARRAY_TASK_STEP", 1) or 1)
    if len(tasks) != count or task not in tasks:
        raise TunebaseError(
            "This array's task ids are not evenly spaced. Give --shard auto/N or --shard I/N."
        )
    return Shard(tasks.index(task), count)


def _number(environment: Mapping[str, str], name: str, default: int | None = None) -> int:
    text = environment.get(name, "")
    if re.fullmatch(r"\d{1,10}", text):
        return int(text)
    if text or default is None:
        raise TunebaseError(f"--shard auto needs a whole number in {name}, not {text!r}.")
    return default
