"""One file of a spool. Whoever writes or delivers it holds its flock, which a killed process gives up."""

import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Self
from weakref import WeakSet

from tunebase._model.identity import text_hash
from tunebase._spool.folder import SEGMENT_SUFFIX

# Some shared file systems lock only within a host. No writer appends to a file this old.
_FOREIGN_AGE_S = 600

_segments: WeakSet["Segment"] = WeakSet()


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._descriptor = -1
        _segments.add(self)

    @classmethod
    def create(cls, folder: Path) -> Self:
        name = f"{time.time_ns():020}-{_host_mark()}-{os.urandom(6).hex()}"
        segment = cls(folder / f"{name}{SEGMENT_SUFFIX}")
        # It gets its name once it is locked, or another process could take it for abandoned.
        draft = folder / f"{name}.new"
        segment._descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
        try:
            with suppress(OSError):  # Where there are no locks, age protects it: see `claim`.
                fcntl.flock(segment._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.rename(segment.path)
        except BaseException:
            segment.release()
            draft.unlink(missing_ok=True)
            raise
        return segment

    def append(self, lines: bytes) -> None:
        """Write all of `lines`, or raise. After a failure the file may end in a torn line."""
        written = os.write(self._descriptor, lines)
        while written < len(lines):
            written += os.write(self._descriptor, lines[written:])
        self.size += written

    def cut_torn_line(self) -> None:
        with suppress(OSError):
            os.ftruncate(self._descriptor, self.size)

    def claim(self, *, is_finished: bool = False) -> bool:
        """Take the lock, unless another process has it or the file is gone.

        `is_finished` says that nobody writes to it any more. That decides where a file system has no locks.
        """
        if self._descriptor >= 0:
            return True
        try:
            self._descriptor = os.open(self.path, os.O_RDWR)  # NFS locks only what is open for writing.
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = self.path.exists()
        except BlockingIOError:
            is_ours = False
        except OSError:
            is_ours = is_finished or self._is_old()
        if not is_ours:
            self.release()
        return is_ours

    def may_be_written_elsewhere(self) -> bool:
        return f"-{_host_mark()}-" not in self.path.name and not self._is_old()

    def read(self) -> bytes:
        with open(self._descriptor, "rb", closefd=False) as file:
            file.seek(0)
            return file.read()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.release()

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with suppress(OSError):
                os.close(descriptor)

    def _is_old(self) -> bool:
        try:
            return time.time() - self.path.stat().st_mtime > _FOREIGN_AGE_S
        except FileNotFoundError:
            return False


def _host_mark() -> str:
    return text_hash(socket.gethostname())[:8]


def _release_inherited() -> None:
    """A child shares its parent's locks, and would keep them alive after the parent's death."""
    for segment in list(_segments):
        segment.release()


os.register_at_fork(after_in_child=_release_inherited)
