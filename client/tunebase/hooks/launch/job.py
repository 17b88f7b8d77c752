"""Prepares what a job needs to do more than record, and prints its last line."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import msgspec

from tunebase._http.local_server import local_server
from tunebase._model.bundle import Bundle
from tunebase._model.errors import TunebaseError
from tunebase._tuning.launches.folder import read_folder
from tunebase._tuning.launches.writing import prepare_folder, remove_unfinished
from tunebase._tuning.live.address import connect
from tunebase.hooks.core.options import TuningOptions
from tunebase.hooks.core.settings import JobSettings
from tunebase.hooks.core.summary import say


class TuningJob:
    """Belongs to the process that began the job. `settings` tells the others where its parts are."""

    def __init__(self, settings: JobSettings, options: TuningOptions) -> None:
        self._pid = os.getpid()
        self._parts = ExitStack()
        self.settings = msgspec.structs.replace(settings, options=options, folder="", local_server=None)
        if options.bundle:
            Bundle(Path(options.bundle))  # A wrong name stops the job now, rather than let it tune for hours.
        if options.save_launches:
            prepare_folder(Path(options.save_launches))
        if options.reuse or options.fast or options.save_launches:
            self._make_folder()
        if options.fast and find_spec("triton"):
            # The pool imports while the program does. If this fails, the first search tries again.
            with suppress(OSError, subprocess.SubprocessError):
                self._parts.enter_context(connect(settings.group))
        if options.reuse and not options.bundle:
            self._serve_database()

    def end(self) -> None:
        if self._pid == os.getpid():
            self._parts.callback(self._print_summary)
            if folder := self.settings.options.save_launches:
                self._parts.callback(self._end_saving, Path(folder))
            self.discard()

    def discard(self) -> None:
        self._parts.close()

    def _print_summary(self) -> None:
        if summary := self.settings.summary:
            summary.print()

    def _end_saving(self, folder: Path) -> None:
        remove_unfinished(folder)
        names = []
        with suppress(TunebaseError):
            names = [each.kernel for each in read_folder(folder)]
        for pattern in self.settings.options.save_plain:
            if not any(fnmatchcase(name, pattern) for name in names):
                say(f"no saved kernel matches --save-plain {pattern!r}.")

    def _make_folder(self) -> None:
        try:
            self.settings.folder = tempfile.mkdtemp(prefix="tunebase-job-")
        except OSError as error:
            raise TunebaseError(f"The job needs a temporary folder: {error.strerror}. Set TMPDIR.") from None
        self._parts.callback(shutil.rmtree, self.settings.folder, ignore_errors=True)

    def _serve_database(self) -> None:
        """No database is served inside the user's program."""
        database = self.settings.destination
        if database.db is None or (database.is_file and not Path(database.label).exists()):
            return
        try:
            self.settings.local_server = self._parts.enter_context(local_server(database.db))
        except TunebaseError as error:
            say(f"{error} The job tunes as usual.")
