"""Runs the `tunebase` command as a user does."""

import os
import subprocess

from support.forking import run_forked
from support.server import TUNEBASE

_STARTS_OTHERS = {"demo", "run", "sweep"}
_TIMEOUT_S = 240


def tunebase(*arguments, env=None, stdin=None):
    """The finished process, however it ended."""
    arguments, env = list(map(str, arguments)), env or {}
    if _STARTS_OTHERS.isdisjoint(arguments[:1]) and not any(name.startswith("PYTHON") for name in env):
        return run_forked(arguments, os.environ | env, stdin or "", _TIMEOUT_S)
    options = {"capture_output": True, "text": True, "input": stdin, "timeout": _TIMEOUT_S}
    return subprocess.run([*TUNEBASE, *arguments], env=os.environ | env, **options)


def run_command(*arguments, status=0, **options):
    """The finished process, which must have ended with `status` and no traceback."""
    done = tunebase(*arguments, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def output_of(*arguments, **options):
    done = tunebase(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def error_of(*arguments, **options):
    """The message of a command that must fail cleanly."""
    done = tunebase(*arguments, **options)
    assert done.returncode != 0, done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr
