"""What tests of the recorder and its spool share."""

import subprocess
import sys
import textwrap
import time
from pathlib import Path

from tunebase import Client
from tunebase._spool.folder import spool_root

PRELUDE = """
import os, signal, sys, tunebase

def log(recorder, count):
    for number in range(count):
        recorder.log(kernel="matmul", key={"M": 512}, config={"BLOCK": number}, latency_ms=1 + number)

def die():
    os.kill(os.getpid(), signal.SIGKILL)
"""


def log(recorder, count, kernel="matmul"):
    for number in range(count):
        recorder.log(kernel=kernel, key={"M": 512}, config={"BLOCK": number}, latency_ms=1 + number)


def start_job(script, *arguments):
    """A user's process, with `tunebase`, `log` and `die` at hand."""
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_job(script, *arguments, status=0):
    with start_job(script, *arguments) as job:
        stdout, stderr = job.communicate()
    assert job.returncode == status, stderr
    return subprocess.CompletedProcess(job.args, job.returncode, stdout, stderr)


def stored_seqs(url, run_id):
    with Client(url) as client:
        return sorted(result["seq"] for result in client.results(run=run_id))


def spooled_files(root=None):
    return sorted(Path(root or spool_root()).rglob("*.spool"))


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
