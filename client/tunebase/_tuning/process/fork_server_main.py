"""A process that imports torch and Triton once, never touches the GPU, and forks children on request.

A fork is ready in milliseconds where a fresh interpreter takes seconds. The user's code is loaded only in
the children, because it may start CUDA, which does not survive a fork.
"""

import contextlib
import ctypes
import gc
import os
import pkgutil
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from tunebase._tuning.process.exiting import exit_now
from tunebase._tuning.process.scratch import sharing_scratch_folder

_PR_SET_PDEATHSIG = 1


def main() -> NoReturn:
    control = socket.socket(fileno=int(sys.argv[1]))
    requests = Connection(os.dup(control.fileno()))
    role_names = sys.argv[2:]
    del sys.argv[1:]  # the user's code may read its arguments
    try:
        gpus = _count_gpus()
        roles = _import_roles(role_names)
    except ImportError as error:
        sys.exit(f"{error}. Tuning needs torch and Triton. In tunebase's clone, run: pip install '.[worker]'")
    with sharing_scratch_folder():
        _serve(control, requests, roles, gpus)
    os._exit(0)


def _serve(
    control: socket.socket, requests: Connection, roles: dict[str, Callable[..., None]], gpus: int
) -> None:
    children: set[int] = set()
    with contextlib.suppress(EOFError, OSError):
        while True:
            match requests.recv():
                case ("start", role, arguments):
                    _, (channel, output), _, _ = socket.recv_fds(control, 1, 2)
                    parent, pid = os.getpid(), os.fork()
                    if pid == 0:
                        control.close()
                        requests.close()
                        _run_child(roles[role], arguments, channel, output, parent)
                    children.add(pid)
                    os.close(channel)
                    os.close(output)
                    requests.send(pid)
                case ("count",):
                    requests.send(gpus)
                case ("end", pid):
                    children.remove(pid)
                    _kill(pid)
                    requests.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    for pid in children:
        _kill(pid)
    for pid in children:
        os.waitpid(pid, 0)


def _count_gpus() -> int:
    """With none, this chooses Triton's interpreter, which must be done before Triton is imported."""
    import torch

    chosen = os.environ.get("TRITON_INTERPRET", "").lower()
    count = 0 if chosen in ("1", "true", "on", "yes", "y") else _count_in_a_fork(torch.cuda.device_count)
    if not chosen and not count:
        os.environ["TRITON_INTERPRET"] = "1"
    return count


def _import_roles(names: list[str]) -> dict[str, Callable[..., None]]:
    import triton

    roles = {name: pkgutil.resolve_name(name) for name in names}
    if not triton.knobs.runtime.interpret:
        # Triton hashes its own library, hundreds of megabytes, once in each process that compiles.
        triton.runtime.cache.triton_key()
    gc.freeze()  # the children's collections then leave these pages shared
    return roles


def _count_in_a_fork(count: Callable[[], int]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            os._exit(min(count(), 255))
        finally:
            os._exit(0)
    return max(0, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _run_child(
    role: Callable[..., None], arguments: tuple[Any, ...], channel: int, output: int, parent: int
) -> NoReturn:
    code = 1
    try:
        os.setpgid(0, 0)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected, and cores are huge
        os.set_inheritable(channel, False)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        if os.getppid() == parent:
            role(Connection(channel), *arguments)
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        exit_now(code)


def _kill(pid: int) -> None:
    """The child first, since it may not have made its process group yet; then its ptxas or C compiler."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
