"""Turns exceptions from a user's code into a status and a message."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tunebase._model.errors import TunebaseError
from tunebase._model.records import Status

# Matched by name, so that the command's own process needs neither Triton nor torch.
_STATUS_BY_CLASS: dict[str, Status] = {
    "OutOfResources": "out_of_resources",
    "CompilationError": "compile_error",
    "PTXASError": "compile_error",
}
# From the CUDA and HIP drivers, cuBLAS and its kin, and torch's CPU allocator.
_NO_MEMORY = ("out of memory", "_ALLOC_FAILED", "can't allocate memory")
# Files of tunebase, of the standard library, and of generated code.
_NOT_THE_USERS = (str(Path(__file__).parents[1]) + "/", sysconfig.get_path("stdlib"), "<")


def status_of(error: BaseException, default: Status) -> Status:
    if lacks_memory(error):
        return "out_of_resources"
    names = [ancestor.__name__ for ancestor in type(error).__mro__]
    return next((_STATUS_BY_CLASS[name] for name in names if name in _STATUS_BY_CLASS), default)


def lacks_memory(error: BaseException) -> bool:
    """Whether an allocation failed, which may be the doing of whatever ran in this process before."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)


def error_text(error: BaseException) -> str:
    """The error and its causes, in which Triton gives the reason for a failure inside a callee."""
    text = f"{type(error).__name__}: {error}".strip().removesuffix(":")
    cause = error.__cause__
    if cause is None or repr(cause) in text or str(cause) in text:
        return text
    return f"{text}\n{error_text(cause)}"


@contextmanager
def reporting_user_errors(what: str) -> Iterator[None]:
    """Report an exception as one message, with the innermost line that the user wrote."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(_NOT_THE_USERS) and "-packages/" not in frame.filename
        ]
        place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
        reason = str(error) if isinstance(error, TunebaseError) else error_text(error)
        raise TunebaseError(f"{what} failed{place}: {reason}") from None
