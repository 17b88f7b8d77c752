"""A user's own module, which no compile worker may import."""

import os
from pathlib import Path

import triton
import triton.language as tl

with Path("importers").open("a") as importers:
    importers.write(f"{os.getpid()}\n")

ONE = tl.constexpr(1)


@triton.constexpr_function
def twice(number):
    return 2 * number


@triton.jit
def increment(x):
    return x + twice(ONE) // 2
