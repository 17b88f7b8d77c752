"""Starts, watches and ends the workers that the fork server in `fork_server_main` makes."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from tunebase._model.errors import TunebaseError

# How a process ends when its host runs out of memory.
KILLED = "was killed by SIGKILL"
_TAIL_BYTES = 2000
_CLOSE_S = 10


def _tail(output: IO[bytes]) -> str:
    size = os.fstat(output.fileno()).st_size
    text = os.pread(output.fileno(), _TAIL_BYTES, max(0, size - _TAIL_BYTES)).decode(errors="replace")
    return (text.partition("\n")[2] or text if size > _TAIL_BYTES else text).strip()


def gpu_variable() -> str:
    """ROCm reads its own variable if that is set, and CUDA's otherwise."""
    is_rocm = "HIP_VISIBLE_DEVICES" in os.environ and Path("/dev/kfd").exists()
    return "HIP_VISIBLE_DEVICES" if is_rocm else "CUDA_VISIBLE_DEVICES"


def _output_file() -> IO[bytes]:
    return tempfile.TemporaryFile("a+b")


class ForkServer:
    """Forks workers, which end when it does. It ends when this process does.

    A role is a function, named as `module:function`, that a worker calls with its connection and arguments.
    The server imports all the roles as it starts.
    """

    def __init__(self, roles: Sequence[str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._output = _output_file()
        self._has_answered = False
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "tunebase._tuning.process.fork_server_main",
                    str(theirs.fileno()),
                    *roles,
                ],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # Ctrl-C is for the command, which ends the rest in order
            )

    def start(self, role: str, *arguments: Any) -> "WorkerProcess":
        ours, theirs = socket.socketpair()
        output = _output_file()
        with theirs:
            pid = self._ask(("start", role, arguments), [theirs.fileno(), output.fileno()])
        return WorkerProcess(self, pid, Connection(ours.detach()), output)

    def visible_gpus(self) -> list[str]:
        """The visible GPUs, as entries of CUDA_VISIBLE_DEVICES. Empty under Triton's interpreter."""
        count = self._ask(("count",), [])
        listed = os.environ.get(gpu_variable())
        return (
            [entry.strip() for entry in listed.split(",")][:count] if listed else list(map(str, range(count)))
        )

    def end(self, pid: int) -> int:
        """Kill a child and whatever it started, and return its exit code."""
        return self._ask(("end", pid), [])

    def close(self) -> None:
        self._connection.close()
        self._socket.close()
        if not self._has_answered:
            self._process.kill()  # it is still importing
        try:
            self._process.wait(_CLOSE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._output.close()

    def _ask(self, request: tuple[Any, ...], files: list[int]) -> int:
        try:
            self._connection.send(request)
            if files:
                socket.send_fds(self._socket, [b"\0"], files)
            answer: int = self._connection.recv()
        except (EOFError, OSError):
            ending = _ending(self._process.wait())
            reason = _tail(self._output).rpartition("\n")[2] or f"its helper process {ending}"
            raise TunebaseError(f"cannot start worker processes: {reason}") from None
        self._has_answered = True
        return answer


class WorkerProcess:
    """The parent's handle on one forked worker."""

    def __init__(self, fork_server: ForkServer, pid: int, connection: Connection, output: IO[bytes]) -> None:
        self.connection = connection
        self._fork_server = fork_server
        self._pid = pid
        self._output = output

    def send(self, message: object) -> None:
        # A child that has died shows as the end of its messages.
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def receive(self) -> object | None:
        """The next message, or None if the child has died."""
        try:
            message: object = self.connection.recv()
        except (EOFError, OSError):
            return None
        return message

    def end(self) -> tuple[str, str]:
        """Kill the child if it lives. Returns how it ended, and the last of what it printed."""
        code = self._fork_server.end(self._pid)
        printed = _tail(self._output)
        self.abandon()
        return _ending(code), printed

    def abandon(self) -> None:
        """Leave the child for the fork server to end when it closes."""
        self.connection.close()
        self._output.close()


def _ending(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"
