"""Pickles a Triton compilation, so that another process can perform it."""

import gc
import importlib
import io
import math
import pickle
from typing import Any

from triton.runtime.jit import JITCallable

from tunebase._model.identity import text_hash
from tunebase._tuning.compile.messages import CompileJob


def job_name(source: Any, options: dict[str, Any]) -> str:
    return text_hash(f"{source.hash()} {sorted(options.items())}")


def pack(source: Any, target: Any, options: dict[str, Any]) -> CompileJob:
    """Make the job. Raises whatever pickle does, if a constant cannot be pickled."""
    payload = io.BytesIO()
    _Packer(payload).dump((source, target, options))
    return CompileJob(job_name(source, options), weight_of(source, options), payload.getvalue())


def weight_of(source: Any, options: dict[str, Any]) -> float:
    """Compile time grows with the elements that a thread handles, and so with the product of block sizes."""
    sizes = [value for value in source.constants.values() if type(value) is int and value > 1]
    return sum(map(math.log2, sizes)) - math.log2(options.get("num_warps") or 1)


def unpack(job: CompileJob) -> tuple[Any, Any, dict[str, Any]]:
    """Raises LookupError if this process has no such kernel, as with one that a call defines."""
    source, target, options = _Unpacker(io.BytesIO(job.payload)).load()
    return source, target, options


class _Packer(pickle.Pickler):
    def persistent_id(self, value: Any) -> tuple[str, str, str] | None:
        if isinstance(value, JITCallable):
            return value.fn.__module__, value.fn.__qualname__, value.cache_key
        return None


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, reference: Any) -> Any:
        module, name, cache_key = reference
        named = getattr(importlib.import_module(module), name, None)
        if isinstance(named, JITCallable) and named.cache_key == cache_key:
            return named
        for value in gc.get_objects():  # behind a decorator, in a class or in a closure
            is_namesake = issubclass(type(value), JITCallable) and value.fn.__qualname__ == name
            if is_namesake and value.cache_key == cache_key:
                return value
        raise LookupError(name)
