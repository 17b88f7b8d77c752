"""Turns a folder of saved launches into sweeps, one for each launch. Planning them needs no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase._tuners.triton_text import parse_value
from tunebase._tuning.launches.folder import SavedLaunch, launch_folders, read_folder, read_launch
from tunebase.sweep.spec.loading import SpecFile
from tunebase.sweep.spec.plan import SweepPlan, make_plan
from tunebase.sweep.spec.space import Config
from tunebase.sweep.spec.spec import Key, Sweep, Target
from tunebase.sweep.spec.widening import (
    NamedValues,
    configs_for,
    is_generated,
    is_within_limits,
    parameters_of,
)

_MAX_NAMED_CONFIGS = 100_000
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class LaunchFolder:
    """The launches to sweep. Each has one key, whose index is the launch's place in `launches`."""

    path: Path
    launches: tuple[SavedLaunch, ...]
    space: NamedValues
    damaged: tuple[str, ...] = ()  # why each of the other launches could not be read

    def sweep(self, index: int) -> Sweep:
        saved = self.launches[index]
        replay = _LazyReplay(saved)
        rules = {"within Inductor's limits": lambda config, key, target: is_within_limits(saved, config)}
        return Sweep(
            name=saved.kernel,
            keys=[saved.key],
            space=configs_for(saved, self.space),
            inputs=replay.inputs,
            run=replay.run,
            rules=rules if is_generated(saved) else None,
            baseline=saved.choice,
            revision=saved.kernel_hash or saved.signature,
        )

    def plan(self, index: int, target: Target) -> SweepPlan:
        plan = make_plan(self.sweep(index), target)
        return replace(plan, keys=[replace(plan.keys[0], index=index)])


SweepSource = SpecFile | LaunchFolder


class _LazyReplay:
    """Loads the kernel only in the process that launches it."""

    def __init__(self, saved: SavedLaunch) -> None:
        self._saved = saved

    @cached_property
    def _replay(self) -> Any:
        from tunebase._tuning.launches.replay import Replay

        return Replay(self._saved)

    def inputs(self, key: Key, device: Any) -> Any:
        return self._replay.inputs(device)

    def run(self, config: Config, *inputs: Any) -> Any:
        return self._replay.run(config, *inputs)


def find_launches(path: Path, kernels: Sequence[str], space: Sequence[str]) -> LaunchFolder:
    """Read a folder, with the values of `--kernel` and `--space`."""
    named = _parse_space(space)
    launches, damaged = _read_each(path)
    names = {each.kernel for each in launches}
    for pattern in kernels:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise TunebaseError(
                f"--kernel {pattern} matches no launch in {path}, which has {_some(names)}. "
                + " ".join(damaged[:1])
            )
    if kernels:
        launches = [each for each in launches if any(fnmatchcase(each.kernel, name) for name in kernels)]
    parameters = {name for each in launches for name in parameters_of(each)}
    if unknown := named.keys() - parameters:
        raise TunebaseError(
            f"--space names {_some(unknown)}, which none of these kernels has. They have {_some(parameters)}."
        )
    for each in launches:
        if math.prod(len(named[name]) for name in named.keys() & parameters_of(each)) > _MAX_NAMED_CONFIGS:
            raise TunebaseError(f"--space gives {each.kernel} more than {_MAX_NAMED_CONFIGS:,} configs.")
    return LaunchFolder(path.absolute(), tuple(launches), named, tuple(damaged))


def _read_each(path: Path) -> tuple[list[SavedLaunch], list[str]]:
    """The launches that can be read, and what is wrong with the others."""
    try:
        folders = launch_folders(path.absolute())
    except OSError:
        folders = []
    launches, damaged = [], []
    for folder in folders:
        try:
            launches.append(read_launch(folder))
        except TunebaseError as error:
            damaged.append(str(error))
    # With none, this is the folder of a single launch, or `read_folder` says what is wrong with it.
    return launches or read_folder(path), damaged


def _parse_space(texts: Sequence[str]) -> dict[str, list[Any]]:
    named: dict[str, list[Any]] = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.partition("="))
        if not name.isidentifier() or not all(map(str.strip, listed.split(","))):
            raise TunebaseError(f"--space takes NAME=V1,V2,..., such as BLOCK=64,128, not {text!r}.")
        values = [parse_value(value) for value in listed.split(",")]
        if name in ("num_warps", "num_stages") and not all(type(each) is int for each in values):
            raise TunebaseError(f"--space {name} takes whole numbers, not {listed!r}.")
        named.setdefault(name, []).extend(values)
    return named


def _some(names: set[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
