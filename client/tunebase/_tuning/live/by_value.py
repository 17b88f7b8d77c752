"""Pickles Triton kernels with their code, so that a worker imports nothing of the user's program.

That reaches kernels in `__main__`, in a notebook and in generated modules, and runs no import that might
start CUDA. Triton and the standard library are pickled by name.
"""

import ast
import functools
import io
import pickle
import pkgutil
import re
import sys
import threading
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from triton.runtime.jit import BoundConstexprFunction, JITCallable

# What a kernel has gathered in this process, or needs only to launch.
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
        "pre_run_hooks",
        "launch_metadata",
    ]
)
# cloudpickle's list of the modules to pickle by value belongs to the whole process.
_registry_lock = threading.Lock()


def dumps(value: Any) -> bytes:
    """Raises if the kernel depends on something that a worker would see differently."""
    file = io.BytesIO()
    pickler = _KernelPickler(file)
    with _registry_lock:
        try:
            pickler.dump(value)
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


class _KernelPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.registered: list[ModuleType] = []
        self._names: set[str] = set()  # all that the code so far mentions

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, JITCallable | ModuleType | FunctionType | type):
            return NotImplemented
        if isinstance(value, BoundConstexprFunction):
            raise pickle.PicklingError("a bound constexpr function has no name")
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or "__main__"
        if _is_in_every_worker(home):
            if isinstance(value, JITCallable):
                return pkgutil.resolve_name, (f"{home}:{value.__qualname__}",)
        elif isinstance(value, JITCallable):
            return self._kernel(value)
        elif home.partition(".")[0] == "torch" and getattr(sys.modules.get(home), "__spec__", None):
            if not isinstance(value, type):  # A type may be an annotation. Other parts may ask about the GPU.
                raise pickle.PicklingError(f"the kernel uses {home}")
        elif isinstance(value, ModuleType):
            return ModuleType, (home,), {name: vars(value)[name] for name in self._names & vars(value).keys()}
        else:
            self._names.update(value.__code__.co_names if isinstance(value, FunctionType) else ())
            if home in sys.modules and home not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[home])
                self.registered.append(sys.modules[home])
        return super().reducer_override(value)

    def _kernel(self, kernel: Any) -> Any:
        names = _names_in(kernel.src)
        self._names |= names
        state = {name: member for name, member in vars(kernel).items() if name not in _LOCAL_STATE}
        # Triton reads the source, which names more than the bytecode does: annotations and defaults.
        scope = {name: kernel.__globals__[name] for name in _outside_bytecode(kernel.fn, kernel.src)}
        return object.__new__, (type(kernel),), (state, scope), None, None, _restore_kernel


def _restore_kernel(kernel: Any, parts: tuple[dict[str, Any], dict[str, Any]]) -> None:
    """The kernel keeps its hash: Triton's depends on which of the callees it has hashed before."""
    state, scope = parts
    state["fn"].__globals__.update(scope)
    vars(kernel).update(
        state,
        __globals__=state["fn"].__globals__,
        _hash_lock=threading.RLock(),
        used_global_vals={},
    )


def _is_in_every_worker(module: str) -> bool:
    root = module.partition(".")[0]
    is_common = root in ("triton", "cloudpickle", "tunebase") or root in sys.stdlib_module_names
    # Inductor's generated modules have names like those of its helpers, but cannot be imported.
    is_helper = module.startswith("torch._inductor.runtime.") and getattr(
        sys.modules.get(module), "__spec__", None
    )
    return bool(is_common or is_helper)


@functools.lru_cache(maxsize=1024)
def _names_in(source: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", source))


@functools.lru_cache(maxsize=1024)
def _outside_bytecode(function: FunctionType, source: str) -> frozenset[str]:
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    code = function.__code__
    return frozenset(names & function.__globals__.keys()) - {
        *code.co_varnames,
        *code.co_cellvars,
        *code.co_names,
    }
