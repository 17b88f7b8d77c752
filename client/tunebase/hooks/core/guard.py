"""Keeps whatever goes wrong in a hook from the program that hosts it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The first few errors that were kept from the host, as tracebacks. Tests require that there are none.
swallowed: list[str] = []
_KEPT = 10
_warned: set[str] = set()


@contextmanager
def guard(tuner: str) -> Iterator[None]:
    """For our own code only: the tuner's errors are the host's, and so are Ctrl-C and SystemExit."""
    try:
        yield
    except Exception as error:
        with suppress(Exception):
            _report(tuner, error)
        forget_frames(error)


def forget_frames(error: BaseException) -> None:
    """For an error that a context manager swallows.

    On Python 3.12 its traceback is part of a cycle, which would hold the caller's tensors until a collection.
    """
    error.__traceback__ = None


def hide_our_frames(error: BaseException) -> None:
    """Before a bare `raise` of the tuner's error, so that the host prints the traceback it always did."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith("tunebase.hooks."):
        entry = entry.tb_next
    error.__traceback__ = entry or error.__traceback__


def warn_once(tuner: str, message: str) -> None:
    if tuner not in _warned:
        import logging

        _warned.add(tuner)
        logging.getLogger("tunebase").warning("tunebase: %s", message)


def _report(tuner: str, error: Exception) -> None:
    import traceback

    if len(swallowed) < _KEPT:
        swallowed.append("".join(traceback.format_exception(error)))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    warn_once(
        tuner,
        f"some {tuner} results are not recorded, after {type(error).__name__}: {error} "
        f"({frame.filename}:{frame.lineno}). The program is not affected.",
    )
