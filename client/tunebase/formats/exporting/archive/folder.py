"""The archive's folder: its lock, its state, and changes that happen whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from tunebase._model.arrivals import Horizon
from tunebase._model.errors import TunebaseError

_VERSION = 1
# Spark and Trino pass over names that start with an underscore.
STATE_FILE, _LOCK, _STAGING = "_state.json", "_lock", "_staging"


class Progress(msgspec.Struct):
    """An export that has stored its results up to `cursor`, of those that arrived before `until_us`."""

    until_us: int
    cursor: str


class State(msgspec.Struct, kw_only=True):
    format: Literal["tunebase-archive"] = "tunebase-archive"
    version: int = _VERSION
    database: str | None = None
    # The folder has every result that arrived before this time.
    until_us: int = 0
    progress: Progress | None = None


class _Versioned(msgspec.Struct):
    version: int


class Folder:
    """Files are written under `_staging`. Once the new state is there too, they all count as moved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._staging = path / _STAGING

    def state(self) -> State | None:
        file = self.path / STATE_FILE
        if not file.exists():
            return None
        return _read_state(file)

    def staged(self, file: Path) -> Path:
        """Where to write what the next commit makes `file`."""
        staged = self._staging / file.relative_to(self.path)
        staged.parent.mkdir(parents=True, exist_ok=True)
        return staged

    def commit(self, state: State) -> None:
        draft = self.staged(self.path / f"{STATE_FILE}.partial")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(state)) + b"\n")
        _sync(*self._staging.rglob("*"), self._staging, self.path)
        draft.replace(self._staging / STATE_FILE)
        _sync(self._staging)
        self.settle()

    def settle(self) -> None:
        """Finish a commit that has begun, and drop whatever else was staged."""
        if (state := self._staging / STATE_FILE).exists():
            _read_state(state)  # A later release may commit in another way.
            for staged in sorted(self._staging.rglob("*.parquet")):
                file = self.path / staged.relative_to(self._staging)
                file.parent.mkdir(parents=True, exist_ok=True)
                staged.replace(file)
                _sync(*(self.path / each for each in file.relative_to(self.path).parents))
            state.replace(self.path / STATE_FILE)
            _sync(self.path)
        if self._staging.exists():
            shutil.rmtree(self._staging)


@contextmanager
def locked(path: Path) -> Iterator[Folder]:
    """The folder, for this process alone. A killed process gives up its lock."""
    if path.exists() and not path.is_dir():
        raise TunebaseError(f"{path} is a file, and an archive is a folder.")
    path.mkdir(parents=True, exist_ok=True)
    names = {each.name for each in path.iterdir()} - {"lost+found"}
    if names and names.isdisjoint({STATE_FILE, _LOCK}):
        raise _not_an_archive(path)
    with (path / _LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TunebaseError(f"Another export is writing to {path}.") from None
        folder = Folder(path)
        has_state = folder.state() is not None
        folder.settle()
        if not (has_state or folder.state()) and any(path.rglob("*.parquet")):
            raise _not_an_archive(path)
        yield folder


def horizon_of(path: Path) -> Horizon:
    """The archive has every result of this database that arrived before this time."""
    if (state := Folder(path).state()) is None:
        raise TunebaseError(f"{path} is not an archive: it has no {STATE_FILE}.")
    return Horizon(state.database, state.until_us)


def _not_an_archive(path: Path) -> TunebaseError:
    return TunebaseError(f"{path} holds files, but no {STATE_FILE}. Start an archive in an empty folder.")


def _read_state(file: Path) -> State:
    text = file.read_bytes()
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) != _VERSION:
            raise TunebaseError(
                f"{file} has version {version}, and this tunebase reads version {_VERSION}. Upgrade tunebase."
            )
        return msgspec.json.decode(text, type=State)
    except msgspec.DecodeError as error:
        raise TunebaseError(f"{file} is damaged: {error}") from None


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
