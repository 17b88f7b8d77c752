"""Installs each hook once, as soon as the module that it patches has been imported."""

import functools
import os
import sys
from _thread import RLock
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from tunebase.hooks.core.guard import guard, hide_our_frames, warn_once

# The tuner's own function, which each wrapper is given first.
Original = Callable[..., Any]


class Hook(NamedTuple):
    tuner: str
    home: str  # our module, whose `install` is given the tuner's
    oldest: tuple[int, int]  # of the top-level package


HOOKS = {
    "triton.runtime.autotuner": Hook("triton", "tunebase.hooks.triton.hook", (3, 6)),
    "triton.runtime.interpreter": Hook("triton", "tunebase.hooks.triton.hook", (3, 6)),
    "torch._inductor.runtime.triton_heuristics": Hook(
        "inductor", "tunebase.hooks.inductor.kernels.hook", (2, 11)
    ),
    "torch._inductor.compile_worker.subproc_pool": Hook(
        "inductor", "tunebase.hooks.inductor.kernels.workers", (2, 11)
    ),
    "torch._inductor.select_algorithm": Hook("inductor", "tunebase.hooks.inductor.templates.hook", (2, 11)),
    "helion.autotuner.base_search": Hook("helion", "tunebase.hooks.helion.hook", (1, 5)),
    "helion.autotuner.base_cache": Hook("helion", "tunebase.hooks.helion.hook", (1, 5)),
}

_claimed: set[str] = set()
_lock = RLock()


class UnsupportedError(Exception):
    """This release of a tuner lacks something that its hook needs."""


def install_hooks() -> None:
    """Hook the tuners that are imported, and the others when they are."""
    with _lock:
        if _ImportWatcher not in sys.meta_path:
            sys.meta_path.insert(0, _ImportWatcher)
    for name in HOOKS:
        if name in sys.modules and sys.modules[name] is not None:
            _install(name, sys.modules[name])


def require(owner: Any, *names: str) -> None:
    """Call this before the first `wrap`, so that a hook is installed whole or not at all."""
    for name in names:
        if not hasattr(owner, name):
            raise UnsupportedError(f"{owner.__name__}.{name} is missing")


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function or plain method by `wrapper(original, ...)`, keeping its name and signature."""
    require(owner, name)
    original = getattr(owner, name)

    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        try:
            return wrapper(original, *args, **kwargs)
        except BaseException as error:
            hide_our_frames(error)
            raise

    setattr(owner, name, hooked)


def wrap_unbound(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrap` for a class method or a static one."""
    import inspect

    method = inspect.getattr_static(owner, name)
    holder = SimpleNamespace(function=getattr(method, "__func__", method))
    wrap(holder, "function", wrapper)
    setattr(owner, name, type(method)(holder.function) if hasattr(method, "__func__") else holder.function)


def named_arguments(original: Original, args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments of a call by name, since their order differs between a tuner's releases."""
    import inspect

    return inspect.signature(original).bind(*args, **kwargs).arguments


def _install(name: str, module: ModuleType) -> None:
    with _lock:  # Not held any longer, since installing imports, and another thread's import may need it.
        if name in _claimed:
            return
        _claimed.add(name)
    hook = HOOKS[name]
    with guard(hook.tuner):
        package = name.partition(".")[0]
        version = _version(package)
        try:
            numbers = version.split(".")[:2]
            if all(map(str.isdecimal, numbers)) and tuple(map(int, numbers)) < hook.oldest:
                raise UnsupportedError("the oldest is {}.{}".format(*hook.oldest))
            import_module(hook.home).install(module)
        except UnsupportedError as error:
            warn_once(
                hook.tuner,
                f"{package} {version} is not supported ({error}), so {hook.tuner} results are not recorded.",
            )


def _version(package: str) -> str:
    if version := getattr(sys.modules.get(package), "__version__", None):
        return str(version)
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "of unknown version"


class _ImportWatcher:
    """An import finder that wraps the loader of a tuner's module, to hook it once it has loaded."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in HOOKS or name in _claimed:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _InstallingLoader(spec)  # type: ignore[assignment]
                return spec
        return None


class _InstallingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _install(self._spec.name, module)


def _replace_lock() -> None:
    global _lock
    _lock = RLock()


os.register_at_fork(after_in_child=_replace_lock)
