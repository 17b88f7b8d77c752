"""Runs the `tunebase` command as a user does."""

import os
import subprocess

from support.server import TUNEBASE


def tunebase(*arguments, env=None, stdin=None):
    """The finished process, however it ended."""
    command = [*TUNEBASE, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | (env or {}), input=stdin, timeout=240
    )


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
