"""Runs the command of `tunebase run` so that it behaves, and ends, as it would alone.

It shares our process group and terminal. So Ctrl-C, and whatever else goes to the whole group, reaches it
directly and must not be passed on as well. A witness in the same group tells such signals from those that
were sent to us alone.
"""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

_PASSED_ON = {
    signal.SIGABRT,
    signal.SIGALRM,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
}
_AWAITED = _PASSED_ON | {signal.SIGCHLD}
_PR_SET_PDEATHSIG = 1
# A scheduler signals the processes of a job one after another.
_STRAGGLE_S = 0.05
# It inherits the blocked signals, and says for each number that it reads whether that one is pending.
_WITNESS = """
import os, _signal
while number := os.read(0, 1):
    is_pending = number[0] in _signal.sigpending()
    if is_pending:
        _signal.sigwait(number)
    os.write(1, bytes([is_pending]))
"""


class ChildCommand:
    """Make it before any thread, so that all of them have the signals blocked. Raises OSError."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)  # An ignored signal need not stay pending.
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        self._prctl = getattr(ctypes.CDLL(None), "prctl", None)
        try:
            self._process = subprocess.Popen(
                command, env=environment, close_fds=False, preexec_fn=self._set_up
            )
        except OSError:
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            raise
        self._witness: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._witness = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WITNESS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
        # A pipe's other end must see the command close it.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in 0, 1:
            if _is_inherited(descriptor):
                os.dup2(nowhere, descriptor)

    def wait(self) -> int:
        """The exit status, or minus the fatal signal. From then on, SIGTERM acts like Ctrl-C."""
        while (status := self._process.poll()) is None:
            number = signal.sigwait(_AWAITED)
            if number != signal.SIGCHLD and not self._has_reached_command(number):
                with suppress(OSError):
                    self._process.send_signal(number)
        if self._witness:
            self._witness.communicate()
        for number in _PASSED_ON:
            signal.signal(number, signal.SIG_IGN)  # This drops those that came while the command ended.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        return status

    def _set_up(self) -> None:
        if self._prctl:  # SIGKILL cannot be passed on, so Linux is asked to.
            self._prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def _has_reached_command(self, number: int) -> bool:
        if not (self._witness and self._witness.stdin and self._witness.stdout):
            return False
        time.sleep(_STRAGGLE_S)
        try:
            self._witness.stdin.write(bytes([number]))
            return self._witness.stdout.read(1) == b"\1" and os.getpgid(self._process.pid) == os.getpgrp()
        except OSError:
            return False


def end_like(status: int) -> NoReturn:
    """Exit with the command's status, or die of its signal, leaving its core file alone."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):
            signal.signal(-status, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    sys.exit(status if status >= 0 else 128 - status)  # No such signal can kill a container's first process.


def _is_inherited(descriptor: int) -> bool:
    """If the caller had closed it, the number may belong to one of our own files by now."""
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False
