"""Writes one launch's subfolder. Many processes may write to a folder, and any may be killed.

The files go to a hidden subfolder, which one process at a time has locked, and which is renamed at the end.
"""

import dataclasses
import fcntl
import os
import platform
import re
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.storable import storable
from tunebase._tuning.launches.folder import DESCRIPTION, SavedLaunch, launch_folders, read_launch


def launch_path(folder: str, problem: dict[str, Any], model: str | None) -> Path:
    """Each model has its own launch of a problem, since a rule is scored by model."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", problem["kernel"])[:100]
    return Path(folder, f"{name}-{text_hash(canonical_json(storable([problem, model])))[:16]}.launch")


def prepare_folder(folder: Path) -> None:
    """Stops a job at its start, if it could not add to this folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for each in launch_folders(folder):
            read_launch(each)
    except OSError as error:
        fault = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise TunebaseError(f"Cannot save launches in {folder}: {fault}.") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise TunebaseError(f"Cannot save launches in {folder}: it is not writable.")


def remove_unfinished(folder: Path) -> None:
    """What killed processes have left."""
    for partial in folder.glob(".*.partial"):
        with suppress(OSError):
            writer = LaunchWriter(folder / f"{partial.stem[1:]}.launch")
            writer.lock()
            writer.close()


class LaunchWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._partial = path.with_name(f".{path.stem}.partial")
        self._files: dict[str, tuple[int, int]] = {}
        self._partial.mkdir(exist_ok=True)
        self._description = (self._partial / DESCRIPTION).open("a", encoding="utf-8")
        self._is_ours = False

    def lock(self) -> bool:
        """False if another process is saving this launch, or has done so."""
        try:
            fcntl.flock(self._description, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        self._is_ours = True
        return not self.path.exists()

    def write(self, name: str, chunks: Iterable[bytes | bytearray]) -> None:
        size = checksum = 0
        with (self._partial / name).open("wb") as file:
            for chunk in chunks:
                size, checksum = size + file.write(chunk), zlib.crc32(chunk, checksum)
        self._files[name] = size, checksum

    def finish(self, saved: SavedLaunch) -> SavedLaunch:
        saved = dataclasses.replace(saved, files=self._files, python=python_version())
        self._description.truncate(0)
        self._description.write(saved.description())
        self._description.flush()
        self._partial.rename(self.path)
        self._is_ours = False
        return saved

    def close(self) -> None:
        """Drops what is not finished."""
        if self._is_ours:
            shutil.rmtree(self._partial, ignore_errors=True)
        with suppress(OSError):
            self._description.close()


def python_version() -> str:
    return ".".join(platform.python_version_tuple()[:2])
