"""Turns a Triton compilation into a job that another process can perform."""

import math
import os
from typing import Any

from tunebase._model.identity import text_hash
from tunebase._tuning.compile import by_value
from tunebase._tuning.compile.messages import CompileJob


def job_name(source: Any, options: dict[str, Any]) -> str:
    return text_hash(f"{source.hash()} {sorted(options.items())}")


def pack(source: Any, target: Any, options: dict[str, Any]) -> CompileJob:
    """Make the job. Raises whatever pickle does, if the kernel or a constant cannot be pickled."""
    payload = by_value.dumps((source, target, options))
    return CompileJob(job_name(source, options), weight_of(source, options), payload, None, dict(os.environ))


def weight_of(source: Any, options: dict[str, Any]) -> float:
    """Compile time grows with the elements that a thread handles, and so with the product of block sizes."""
    sizes = [value for value in source.constants.values() if type(value) is int and value > 1]
    return sum(map(math.log2, sizes)) - math.log2(options.get("num_warps") or 1)
