"""Names a kernel's revision by the source of the Triton functions that `run` can reach.

They are found by following names, not by watching launches, so the answer is the same for every space,
key and device. Triton's own hash would not do: it covers line numbers, which editing `space` moves.
"""

import contextlib
import functools
import inspect
import os
import re
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from tunebase._host.sources import SourceFiles
from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_SOURCE_BYTES

# Their versions belong to the environment, not to the kernel.
_TOOLCHAIN = frozenset({"triton", "torch", "numpy", "tunebase", "builtins"})
_STDLIB = sysconfig.get_path("stdlib")


@dataclass(frozen=True)
class Revision:
    hash: str | None
    source: str | None
    path: str | None


class RevisionFinder:
    """With `files` or a `build`, it also covers the files and the Python that builds and launches them."""

    def __init__(
        self,
        run: Callable[..., Any],
        given_name: str | None,
        files: SourceFiles | None = None,
        build: Callable[..., Any] | None = None,
    ) -> None:
        self._run = run
        self._given_name = given_name
        self._seen: dict[tuple[int, frozenset[str]], object] = {}
        self._kernels: list[FunctionType] = []
        self._constants: set[str] = set()
        self._follow(run, frozenset({"__call__"}))
        self._files = files if files and (files.paths or build) else None
        self._host_code: list[str] = []
        if self._files:
            steps = [step for step in (run, build) if step]
            self._host_code = [self._files.text(), *_host_code(steps, str(self._files.folder))]

    def add_launched(self, kernel: Any) -> bool:
        """Cover a launched kernel that no name led to, and say whether it is new."""
        known = len(self._kernels)
        if kernel.fn not in self._kernels:
            self._follow(kernel, frozenset())
        return len(self._kernels) > known

    def revision(self) -> Revision:
        functions = self._kernels or ([] if self._files else [_plain_function(self._run)])
        try:
            sources = sorted({_source(function) for function in functions})
            source = "\n\n".join([*filter(None, self._host_code), *sorted(self._constants), *sources])
            if self._files and self._files.paths:
                path: str | None = str(self._files.paths[0])
            else:
                path = inspect.getsourcefile(functions[0] if functions else _plain_function(self._run))
        except (OSError, TypeError):  # built in, or defined in no file
            return Revision(self._given_name, None, None)
        fits = len(source.encode()) <= MAX_SOURCE_BYTES
        return Revision(self._given_name or text_hash(source), source if fits else None, path)

    def _follow(self, value: Any, attributes: frozenset[str]) -> None:
        """Visit `value`, and those of its attributes whose names the calling code mentions."""
        if value is None or isinstance(value, str | bytes | int | float):
            return
        visit = (id(value), frozenset() if isinstance(value, FunctionType) else attributes)
        if visit in self._seen:
            return
        self._seen[visit] = value
        if _is_triton_function(value):
            if not _in_toolchain(value.fn) and value.fn not in self._kernels:
                self._kernels.append(value.fn)
                self._follow_names(value.fn, in_kernel=True)
        elif isinstance(value, FunctionType) and not _in_toolchain(value):
            self._follow_names(value, in_kernel=False)
        else:
            for part in _parts(value, attributes):
                self._follow(part, attributes)

    def _follow_names(self, function: FunctionType, *, in_kernel: bool) -> None:
        names = frozenset(_names(function.__code__))
        scope = {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            try:
                scope[name] = cell.cell_contents
            except ValueError:  # not assigned yet
                continue
        for name, value in scope.items():
            if in_kernel and type(value).__name__ == "constexpr" and not callable(value.value):
                self._constants.add(f"{name} = tl.constexpr({value.value!r})\n")
            self._follow(value, names)
        for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
            self._follow(default, names)


def _host_code(steps: list[Callable[..., Any]], folder: str) -> list[str]:
    """The source of each step, and of the functions and constants of its file that it names."""
    functions = [inspect.unwrap(_plain_function(step)) for step in steps]
    constants, sources = set(), set()
    for function in functions:  # it grows
        with contextlib.suppress(OSError, TypeError):  # built in, or defined in no file
            sources.add(_source(function))
        scope = getattr(function, "__globals__", {})
        for name in scope.keys() & _names(function.__code__) if scope else ():
            value = inspect.unwrap(scope[name]) if callable(scope[name]) else scope[name]
            if isinstance(value, FunctionType) and value.__globals__ is scope and value not in functions:
                functions.append(value)
            elif _is_constant(value) and not name.startswith("__"):
                constants.add(f"{name} = {value!r}\n".replace(folder + os.sep, "").replace(folder, "."))
    return [*sorted(constants), *sorted(sources)]


def _is_constant(value: object) -> bool:
    """A number, text or a list of them. An absolute path is none, since it differs between hosts."""
    if isinstance(value, list | tuple):
        return all(isinstance(item, str | int | float) for item in value)
    return isinstance(value, int | float) or (isinstance(value, str) and not re.fullmatch(r"/\S*", value))


def _is_triton_function(value: object) -> bool:
    return any(kind.__name__ in ("JITCallable", "InterpretedFunction") for kind in type(value).__mro__)


def _in_toolchain(value: Any) -> bool:
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    if module is None:
        return False
    package = module.__name__.partition(".")[0]
    file = vars(module).get("__file__") or _STDLIB
    return package in _TOOLCHAIN or (package in sys.stdlib_module_names and file.startswith(_STDLIB))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _parts(value: Any, attributes: frozenset[str]) -> list[Any]:
    """What a wrapper, container, module, class or object leads to."""
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, ModuleType | type) and _in_toolchain(value):
        return []
    # Decorators keep what they wrap in `fn` or `__wrapped__`, and torch calls `forward` unnamed.
    wanted = attributes | {"fn", "__wrapped__", "__call__", "forward"}
    if not isinstance(value, ModuleType | type) and _in_toolchain(type(value)):
        wanted = frozenset({"fn", "__wrapped__"})
    return [inspect.getattr_static(value, name, None) for name in sorted(wanted)]


def _plain_function(run: Any) -> Any:
    while isinstance(run, functools.partial):
        run = run.func
    return run if inspect.isroutine(run) else type(run)


def _source(function: Any) -> str:
    """Without decorators, which may list configs."""
    source = textwrap.dedent(inspect.getsource(function))
    start = re.search(r"^(def|class) ", source, re.MULTILINE)
    return source[start.start() :] if start else source
