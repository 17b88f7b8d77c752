"""Starts `tunebase` as a real process, forked from one that has done the slow imports.

The tests start hundreds of servers and commands, and importing would be most of what each costs. The manual's
commands, and those that sweep or launch a job, still start from nothing.
"""

import functools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

_TEMPLATE = Path(__file__).with_name("forking_template.py")
_lock = threading.Lock()


@functools.cache
def _template():
    ours, theirs = socket.socketpair()
    with theirs:  # It leaves once our end closes.
        process = subprocess.Popen([sys.executable, "-P", _TEMPLATE], stdin=theirs, start_new_session=True)
    return ours, process


class Forked:
    """As much of `subprocess.Popen` as the tests use. The process leads a session of its own."""

    def __init__(self, arguments, *, stdin, stdout, stderr, env):
        self.args = list(map(str, arguments))
        self.returncode = None
        ours, theirs = socket.socketpair()
        with _lock, theirs:
            files = [file.fileno() for file in (stdin, stdout, stderr, theirs)]
            socket.send_fds(_template()[0], [b"."], files)
        with ours:
            ours.sendall(json.dumps([self.args, dict(env), str(Path.cwd())]).encode() + b"\n")
            self._news = ours.makefile("rb", buffering=0)
        self.pid = int(self._news.readline())

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._news], [], [], timeout)[0]:
            with self._news:
                self.returncode = int(self._news.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def terminate(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)


def run_forked(arguments, env, text, timeout_s):
    """As `subprocess.run`, with `text` piped in and the output captured."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = Forked(arguments, stdin=stdin, stdout=stdout, stderr=stderr, env=env)
        stdin.close()
        try:
            with suppress(BrokenPipeError), os.fdopen(writing, "w") as feed:
                feed.write(text)
            process.wait(timeout_s)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout.read(), stderr.read())
