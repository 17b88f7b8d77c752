"""Ends a worker process at once."""

import ctypes
import os
import sys
from contextlib import suppress
from typing import NoReturn


def exit_now(code: int) -> NoReturn:
    """Flush, and skip the clean-up, in which each object on a broken GPU would print a warning."""
    with suppress(Exception):
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)  # CUDA prints a failed assertion through C's buffer
    os._exit(code)
