"""Saves the first launch of each problem, under `--save-launches`. Nothing else loads this module.

The tensors are saved before the tuner runs, since its timings may change them. The rest is saved afterwards,
once the tuner has chosen.
"""

import shutil
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tunebase.hooks.core import session
from tunebase.hooks.core.guard import forget_frames, guard

if TYPE_CHECKING:
    from tunebase._model.records import JsonObject
    from tunebase._tuning.launches.call import KernelCall
    from tunebase._tuning.launches.writing import LaunchWriter
    from tunebase.hooks.core.problem import TunerProblem
    from tunebase.hooks.core.summary import SearchOutcome

_REMEMBERED = 2**16  # launches; a step counter among the arguments makes each one new
_seen: set[Hashable] = set()


class _LaunchState(threading.local):
    is_launching = False


_thread = _LaunchState()


class CannotSaveError(Exception):
    """Says why, and what the user can do."""


@dataclass
class LaunchParts:
    kernel: Any  # the `triton.jit` function
    arguments: dict[str, Any]
    members: dict[str, Any]  # of the `SavedLaunch`, beside its problem and configs
    # It is called after the launch, and also gives the kernel's own configs.
    call: "Callable[[], tuple[KernelCall, list[JsonObject]]]"


@dataclass
class NewLaunch:
    problem: "TunerProblem"
    parts: Callable[[], LaunchParts]


def launch_and_save(
    launch: Callable[[], Any], form: Callable[[], Hashable], describe: Callable[[], NewLaunch]
) -> Any:
    """`form` is cheap, and tells launches apart at least as well as their problems do. None is not saved."""
    capture = session.current()
    if capture is None or _thread.is_launching or not capture.job.options.save_launches:
        return launch()
    saving = identity = None
    _thread.is_launching = True  # A tuner launches the kernel that it wraps.
    try:
        with guard("saved"):
            identity = capture.settings, form()
            if identity[1] is not None and identity not in _seen and _may_copy_tensors():
                if len(_seen) >= _REMEMBERED:
                    _seen.clear()
                _seen.add(identity)
                saving = _Saving(capture, describe())
                saving.begin()
        answer = launch()
        if saving:
            with guard("saved"):
                saving.finish()
        return answer
    except BaseException:
        if saving:  # The program may catch the error, and its next launch may work.
            _seen.discard(identity)
        raise
    finally:
        _thread.is_launching = False
        if saving:
            saving.close()


def _may_copy_tensors() -> bool:
    """A copy to the host would spoil a CUDA graph that is being captured."""
    torch: Any = sys.modules.get("torch")
    return not (torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


class _Saving:
    def __init__(self, capture: session.Session, launch: NewLaunch) -> None:
        from tunebase._tuning.launches.writing import launch_path

        self._job = capture.job
        self._launch = launch
        self._problem = launch.problem.identity()
        self._path = launch_path(str(self._job.options.save_launches), self._problem, self._job.model)
        self._writer: LaunchWriter | None = None
        self._parts: LaunchParts | None = None

    def begin(self) -> None:
        from tunebase._tuning.launches.writing import LaunchWriter

        if (self._job.folder, self._path) in _seen:  # It was settled on a launch of other sizes.
            return
        with self._reporting():
            if not self._path.exists():
                self._writer = LaunchWriter(self._path)
            if self._writer and self._writer.lock():
                parts = self._launch.parts()
                self._write_arguments(self._writer, parts)
                self._parts = parts
            else:
                self._settle("present")

    def finish(self) -> None:
        if not (self._writer and self._parts):
            return
        with self._reporting():
            from tunebase._model.storable import storable
            from tunebase._tuning.launches import host_code
            from tunebase._tuning.launches.folder import SavedLaunch

            call, configs = self._parts.call()
            self._writer.write("call", [host_code.dumps(call, list(self._parts.arguments.values()))])
            members = (
                self._problem | self._parts.members | {"configs": configs, "choice": call.configs[0].stored}
            )
            saved = SavedLaunch(path=self._path, model=self._job.model, **storable(members))
            self._settle("saved", self._writer.finish(saved).size)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _write_arguments(self, writer: "LaunchWriter", parts: LaunchParts) -> None:
        import pickle

        from tunebase._tuning.compile import by_value
        from tunebase._tuning.launches.call import dump_arguments
        from tunebase._tuning.launches.memory import MemorySnapshot
        from tunebase._tuning.launches.pointers import argument_with_addresses

        if name := argument_with_addresses(parts.members["kernel_source"] or "", parts.arguments):
            raise CannotSaveError(
                f"{name} holds addresses, which mean nothing in another process. Sweep it from a spec file"
            )
        arguments, tensors = dump_arguments(list(parts.arguments.values()))
        limit_mb = self._job.options.save_limit_mb
        memory = MemorySnapshot(tensors, limit_mb * 1e6)
        size_mb = memory.size / 1e6
        if size_mb > limit_mb:
            raise CannotSaveError(
                f"its tensors take {size_mb:,.1f} MB, and the limit is {limit_mb:,g} MB. "
                f"To save it, give --save-limit-mb {int(size_mb) + 1}"
            )
        if (free := shutil.disk_usage(self._path.parent).free) < 2 * memory.size:
            raise CannotSaveError(
                f"its {size_mb:,.1f} MB would fill the disk, which has {free / 1e6:,.1f} MB free"
            )
        writer.write("kernel", [by_value.dumps(parts.kernel)])
        writer.write("arguments", [arguments])
        writer.write("layout", [pickle.dumps(memory.layout)])
        writer.write("memory", memory.chunks())

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """The program's modes, such as that of selective checkpointing, must not see our copies."""
        from tunebase.hooks.core.summary import say

        try:
            import torch

            with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
                yield
        except Exception as error:
            why = str(error) if isinstance(error, CannotSaveError) else f"{type(error).__name__}: {error}"
            say(f"a launch of {self._problem['kernel']} is not saved: {why}.")
            self._settle("unsaved")
            forget_frames(error)

    def _settle(self, outcome: "SearchOutcome", size: int = 0) -> None:
        _seen.add((self._job.folder, self._path))
        if summary := self._job.summary:
            summary.count(outcome, {"launch": self._path.name}, size=size)
