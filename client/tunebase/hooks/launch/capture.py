"""`tunebase.capture()`."""

import atexit
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import msgspec

from tunebase._http.destination import resolve
from tunebase._model.errors import TunebaseError
from tunebase._spool.folder import segment_paths
from tunebase._spool.segment import Segment
from tunebase.hooks.core import VARIABLE, session
from tunebase.hooks.core.guard import guard
from tunebase.hooks.core.options import TuningOptions
from tunebase.hooks.core.settings import STARTUP_FOLDER, JobSettings
from tunebase.hooks.launch.job import TuningJob

_DELIVERY_LIMIT_S = 30


class Capture:
    """Recording that goes on until `close`, the end of its `with` block or the end of the process."""

    def __init__(self, settings: JobSettings, job: TuningJob | None = None) -> None:
        self._settings = settings
        self._job = job
        self._is_open = True
        os.environ.update(settings.variables())
        self._session = session.begin(settings.encode())
        atexit.register(self._at_exit)

    def close(self) -> None:
        """Stop recording, and deliver. What a server does not take in time stays in the spool."""
        if not self._is_open:
            return
        self._is_open = False
        atexit.unregister(self._at_exit)
        session.end(self._session)
        _restore_variables()
        with guard("captured"):
            if runs := self._session.used_runs:
                runs.close()
        self._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _at_exit(self) -> None:
        if runs := self._session.used_runs:
            runs.unlock_spool()
        self._end()

    def _end(self) -> None:
        self._deliver_leftovers()
        if self._job:
            self._job.end()

    def _deliver_leftovers(self) -> None:
        """All that is for a database, and what killed workers left. A new process works even at exit."""
        settings = self._settings
        if settings.is_supervised or not settings.began_here():
            return
        if settings.url and self._session.used_runs:  # Our own sender has tried.
            return
        variables = {
            "TUNEBASE_URL": settings.url,
            "TUNEBASE_DB": settings.db,
            "TUNEBASE_TOKEN": settings.token,
        }
        with suppress(OSError, subprocess.SubprocessError):
            if _has_leftovers(Path(settings.spool)):
                subprocess.run(
                    [sys.executable, "-m", "tunebase", "sync", "--timeout", "5", settings.spool],
                    env=os.environ | {name: value or "" for name, value in variables.items()},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    timeout=_DELIVERY_LIMIT_S,
                    check=False,
                )


def capture(
    url: str | None = None,
    *,
    token: str | None = None,
    db: str | os.PathLike[str] | None = None,
    model: str | None = None,
    tags: Mapping[str, Any] | None = None,
    reuse: bool | None = None,
    bundle: str | os.PathLike[str] | None = None,
    min_hosts: int | None = None,
    budget: int | None = None,
    fast: bool | None = None,
    wider: bool | None = None,
    verbose: bool | None = None,
    save_launches: str | os.PathLike[str] | None = None,
    save_plain: str | Sequence[str] | None = None,
    save_limit_mb: float | None = None,
) -> Capture:
    """Record every config that Triton, Inductor and Helion time, here and in processes started from now on.

    Call it, or use it in a `with` statement, before or after those are imported. Inside another capture or
    `tunebase run`, what is not given here is taken from there.

    With `reuse`, tuners take the fleet's winners and time only what has none. A `bundle` implies that, and
    is then the only source of winners. With `min_hosts`, a winner must have been timed on that many hosts.
    Where there is no winner, a `budget` times only that many configs, which history picks. With `wider`,
    a winner may come from outside a kernel's own configs, if a sweep has checked it.

    `fast` compiles a search's configs side by side, and times them briefly. `verbose` prints what became
    of each search, and why.

    `save_launches` is a folder that gets one launch of each problem, for `tunebase sweep`. `save_plain` names
    kernels without a tuner to save too. A launch whose tensors exceed `save_limit_mb` is skipped.
    """
    if not isinstance(reuse, bool | None):
        raise TunebaseError("`reuse` is True or False. Name a file of winners with `bundle`.")
    current = session.current()
    outer = None if current is None else current.job
    if outer is not None:
        model = outer.model if model is None else model
        tags = {**(outer.tags or {}), **(tags or {})}
    is_named = (url, token, db) != (None, None, None)
    destination = outer.destination if outer and not is_named else resolve(url, token, db)
    settings = JobSettings.of_new_job(destination, model, tags, is_supervised=False)
    if outer and outer.destination == destination:  # as in a spawned worker, which repeats the script's call
        settings = msgspec.structs.replace(outer, model=settings.model, tags=settings.tags)
    options = (outer.options if outer else TuningOptions()).updated(
        reuse=reuse,
        bundle=bundle,
        min_hosts=min_hosts,
        budget=budget,
        fast=fast,
        wider=wider,
        verbose=verbose,
        save_launches=save_launches,
        save_plain=save_plain,
        save_limit_mb=save_limit_mb,
    )
    if options == settings.options:
        return Capture(settings)
    job = TuningJob(settings, options)
    return Capture(job.settings, job)


def _has_leftovers(folder: Path) -> bool:
    """Whether anything is spooled that nobody is delivering."""
    for path in segment_paths(folder):
        segment = Segment(path)
        try:
            if not segment.may_be_written_elsewhere() and segment.claim():
                return True
        except OSError:  # Another user's, perhaps.
            continue
        finally:
            segment.release()
    return False


def _restore_variables() -> None:
    if outer := session.current():
        os.environ[VARIABLE] = outer.settings
        return
    os.environ.pop(VARIABLE, None)
    entries = os.environ.pop("PYTHONPATH", STARTUP_FOLDER).split(os.pathsep)
    if others := [entry for entry in entries if entry != STARTUP_FOLDER]:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
