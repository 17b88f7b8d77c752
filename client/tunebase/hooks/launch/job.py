"""Prepares what a job needs to do more than record, and prints its last line."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from tunebase._http.local_server import local_server
from tunebase._model.bundle import Bundle
from tunebase._model.errors import TunebaseError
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
        if options.reuse or options.fast:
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
            self.discard()

    def discard(self) -> None:
        self._parts.close()

    def _print_summary(self) -> None:
        if summary := self.settings.summary:
            summary.print()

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
