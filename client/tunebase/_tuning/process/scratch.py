"""A temporary folder that the workers of one fork server share, and that goes when the server does."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_VARIABLE = "_TUNEBASE_SCRATCH"


@contextmanager
def sharing_scratch_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="tunebase-", ignore_cleanup_errors=True) as folder:
        os.environ[_VARIABLE] = folder
        yield


def scratch_folder() -> Path:
    return Path(os.environ[_VARIABLE])
