"""Prepares reuse as a job begins, and prints how many winners its processes took when it ends."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from tunebase._http.destination import Destination
from tunebase._model.bundle import encode_bundle, read_bundle
from tunebase._model.errors import TunebaseError
from tunebase.hooks.core.settings import JobSettings

ReuseOutcome = Literal["reused", "borrowed", "missed", "refused"]

# A file in the job's folder, to which each of its processes appends a line for each outcome.
COUNTS_FILE = "counts"
_EXPORT_LIMIT_S = 60


class ReusingJob:
    def __init__(self, settings: JobSettings, bundle: str | os.PathLike[str] | None) -> None:
        path = None if bundle is None else bundle_path(bundle)
        if path is not None:
            read_bundle(path)  # A wrong name stops the job now, rather than leave it to tune for hours.
        try:
            self._folder = Path(tempfile.mkdtemp(prefix="tunebase-reuse-"))
            (self._folder / COUNTS_FILE).touch()
            if path is None and settings.db is not None:
                path = self._folder / "winners.json"
                _export(settings.destination, path)
        except OSError as error:
            raise TunebaseError(f"Reuse needs a temporary folder: {error.strerror}. Set TMPDIR.") from None
        self._pid = os.getpid()
        self.settings = msgspec.structs.replace(
            settings, reuse_folder=str(self._folder), bundle=None if path is None else str(path)
        )

    def end(self) -> None:
        if self._pid == os.getpid():
            with suppress(OSError):
                print_counts(Counter((self._folder / COUNTS_FILE).read_text().split()))
            self.discard()

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def bundle_path(bundle: str | os.PathLike[str]) -> Path:
    return Path(bundle).expanduser().absolute()


def is_snapshot(settings: JobSettings) -> bool:
    """Whether the job's bundle was made from its database, and not named by the user."""
    return settings.bundle is not None and str(Path(settings.bundle).parent) == settings.reuse_folder


def print_counts(counts: Counter[str]) -> None:
    reused, missed = counts["reused"] + counts["borrowed"], counts["missed"] + counts["refused"]
    borrowed = f" ({counts['borrowed']:,} of another timing method)" if counts["borrowed"] else ""
    refused = f" ({counts['refused']:,} with a winner that did not fit)" if counts["refused"] else ""
    _say(f"reused {reused:,} winner{'s' * (reused != 1)}{borrowed}, missed {missed:,}{refused}.")


def _export(database: Destination, path: Path) -> None:
    """No database is served inside the user's program, so the job gets its winners as a bundle."""
    path.write_bytes(encode_bundle([]))
    if database.is_file and not Path(database.label).exists():
        return
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "tunebase", "export", "--to", "bundle", "--out", path],
            env=os.environ | {"TUNEBASE_URL": "", "TUNEBASE_DB": database.db or ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_EXPORT_LIMIT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        _say(f"{database.label} gave no winners in {_EXPORT_LIMIT_S} s. The job tunes as usual.")
        return
    if done.returncode != 0:
        _say(f"{' '.join(done.stderr.split()).removeprefix('Error: ')} The job tunes as usual.")


def _say(message: str) -> None:
    with suppress(OSError, ValueError, AttributeError):  # The program may have closed or dropped the stream.
        sys.stderr.write(f"tunebase: {message}\n")
        sys.stderr.flush()
