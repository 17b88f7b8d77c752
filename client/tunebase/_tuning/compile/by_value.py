"""Pickles Triton kernels with their code, so that the process that loads them imports nothing of the program.

That reaches kernels in `__main__`, in a notebook and in generated modules, and runs no import that might
start CUDA. Triton and the standard library are pickled by name. A kernel loads as `triton.jit` would make it
there: for the compiler, or for the interpreter.
"""

import ast
import functools
import inspect
import io
import linecache
import pickle
import pkgutil
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import triton
from triton.runtime.jit import BoundConstexprFunction, JITCallable, JITFunction

# What a kernel has gathered in this process, or needs only to launch there.
_LOCAL_STATE = frozenset(
    [
        "_hash_lock",
        "__globals__",
        "used_global_vals",
        "device_caches",
        "compile",
        "CompiledKernel",
        "ASTSource",
        "kernel",
        "run",
        "_pack_args",
        "pre_run_hooks",
        "launch_metadata",
    ]
)
_JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
# cloudpickle's list of the modules to pickle by value belongs to the whole process.
_registry_lock = threading.Lock()


class KernelPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Of a module, it keeps the members whose names the pickled code mentions."""

    def __init__(self, file: io.BytesIO, names: set[str]) -> None:
        super().__init__(file)
        self.registered: list[ModuleType] = []
        self.names = names  # all that the code so far mentions
        self.names_at_first_cut: int | None = None

    def reducer_override(self, value: Any) -> Any:
        is_kernel = isinstance(value, JITCallable) or _is_interpreted(value)
        if not (is_kernel or isinstance(value, ModuleType | FunctionType | type)):
            return NotImplemented
        if isinstance(value, BoundConstexprFunction):
            raise pickle.PicklingError("a bound constexpr function has no name")
        named = value.fn if is_kernel else value
        home = named.__name__ if isinstance(named, ModuleType) else named.__module__ or "__main__"
        if self.is_importable(home):
            if is_kernel:
                return pkgutil.resolve_name, (f"{home}:{named.__qualname__}",)
        elif is_kernel:
            return self._kernel(value)
        elif home.partition(".")[0] == "torch" and _has_a_file(home):
            if not isinstance(value, type):  # A type may be an annotation. Other parts may ask about the GPU.
                raise pickle.PicklingError(f"the kernel uses {home}")
        elif isinstance(value, ModuleType):
            return ModuleType, (home,), {name: vars(value)[name] for name in self.cut() & vars(value).keys()}
        else:
            self.names.update(_names_in_code(value.__code__) if isinstance(value, FunctionType) else ())
            if home in sys.modules and home not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[home])
                self.registered.append(sys.modules[home])
        return super().reducer_override(value)

    def is_importable(self, module: str) -> bool:
        root = module.partition(".")[0]
        is_common = root in ("triton", "cloudpickle", "tunebase") or root in sys.stdlib_module_names
        return is_common or (module.startswith("torch._inductor.runtime.") and _has_a_file(module))

    def cut(self) -> set[str]:
        """The names to keep of an object that is cut down."""
        if self.names_at_first_cut is None:
            self.names_at_first_cut = len(self.names)
        return set(self.names)

    def _kernel(self, kernel: Any) -> Any:
        if _is_interpreted(kernel):
            kind, options, state = JITFunction, kernel.kwargs, {}
            lines, first = inspect.getsourcelines(kernel.fn)
        else:
            kind, options = type(kernel), vars(kernel)
            state = {name: member for name, member in options.items() if name not in _LOCAL_STATE}
            lines, first = kernel.raw_src, kernel.starting_line_number
        source = "".join(lines) if _is_interpreted(kernel) else kernel.src
        self.names |= _names_in(source)
        # Triton reads the source, which names more than the bytecode does: annotations and defaults.
        scope = {name: kernel.fn.__globals__[name] for name in _outside_bytecode(kernel.fn, source)}
        options = {name: options[name] for name in _JIT_OPTIONS if name in options}
        parts = kernel.fn, scope, first, lines, options, state
        return _blank_kernel, (kind,), parts, None, None, _restore_kernel


def dumps(value: Any, make_pickler: Callable[[io.BytesIO, set[str]], KernelPickler] = KernelPickler) -> bytes:
    """Raises if the kernel depends on something that another process would see differently."""
    names: set[str] = set()
    while True:  # Code that is met late may mention more of an object that was cut down early.
        file = io.BytesIO()
        pickler = make_pickler(file, names)
        with _registry_lock:
            try:
                pickler.dump(value)
            finally:
                for module in pickler.registered:
                    cloudpickle.unregister_pickle_by_value(module)
        if pickler.names_at_first_cut in (None, len(names)):
            return file.getvalue()


def _blank_kernel(kind: type) -> Any:
    if kind is JITFunction and triton.knobs.runtime.interpret:
        from triton.runtime.interpreter import InterpretedFunction

        kind = InterpretedFunction
    return object.__new__(kind)


def _restore_kernel(kernel: Any, parts: tuple[Any, ...]) -> None:
    """A compiled kernel keeps its hash: Triton's depends on which of the callees it has hashed before."""
    function, scope, first, lines, options, state = parts
    function.__globals__.update(scope)
    with _source_of(function, ["\n"] * (first - 1) + lines):
        if _is_interpreted(kernel):
            kernel.__init__(function, **options)
            kernel.rewrite()
        else:
            (JITFunction if isinstance(kernel, JITFunction) else JITCallable).__init__(
                kernel, function, **options
            )
            vars(kernel).update(state)


@contextmanager
def _source_of(function: FunctionType, lines: list[str]) -> Iterator[None]:
    """Triton reads a function's file, which may have been edited, or be on another host."""
    path = function.__code__.co_filename
    earlier = linecache.cache.get(path)
    linecache.cache[path] = (0, None, lines, path)
    try:
        yield
    finally:
        del linecache.cache[path]
        if earlier:
            linecache.cache[path] = earlier


def _is_interpreted(value: Any) -> bool:
    return type(value).__name__ == "InterpretedFunction"


def _has_a_file(module: str) -> bool:
    """Inductor's generated modules have names like those of its helpers, but cannot be imported."""
    return bool(getattr(sys.modules.get(module), "__spec__", None))


def _names_in_code(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in_code(constant)
        elif isinstance(constant, str) and constant.isidentifier():  # for `getattr`
            yield constant


@functools.lru_cache(maxsize=1024)
def _names_in(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", source))


@functools.lru_cache(maxsize=1024)
def _outside_bytecode(function: FunctionType, source: str) -> frozenset[str]:
    definition: Any = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source)
    for node in ast.walk(definition):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
    names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
    code = function.__code__
    return frozenset(names & function.__globals__.keys()) - {
        *code.co_varnames,
        *code.co_cellvars,
        *code.co_names,
    }
