"""The process that `forking` forks from. Its standard input is a socket, on which requests arrive."""

import atexit
import gc
import importlib
import json
import os
import signal
import socket
import sys
import threading

from tunebase.cli import main

SLOW_TO_IMPORT = (
    "alembic.command",
    "alembic.config",
    "httpcore",
    "jinja2",
    "numpy",
    "pyarrow.parquet",
    "rich.progress",
    "rich.table",
    "sklearn.ensemble",
    "sqlalchemy.dialects.postgresql.psycopg",
    "sqlalchemy.dialects.sqlite",
    "tunebase._api.client",
    "tunebase_server.entry",
    "tunebase_server.serving",
)


def fork_for_each_request():
    """Returns only in a child, with the files that came with its request."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as requests:
        while files := socket.recv_fds(requests, 1, 4)[1]:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return files
            for file in files:
                os.close(file)
    os._exit(0)


def become_the_command(*files):
    """Returns only in a further child. This process stays to tell the test how that one ended."""
    for number, file in enumerate(files[:3]):
        os.dup2(file, number)
        os.close(file)
    with socket.socket(fileno=files[3]) as test, test.makefile() as request:
        arguments, environment, folder = json.loads(request.readline())
        if child := os.fork():
            try:
                test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            finally:
                os._exit(0)
        os.setsid()
        test.sendall(b"%d\n" % os.getpid())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments


def run_the_command():
    """Ends as Python does, but does not take the modules apart, which costs more than most commands."""
    try:
        main()
    except SystemExit as leaving:
        if not isinstance(leaving.code, int):
            raise
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(leaving.code)


if __name__ == "__main__":
    for name in SLOW_TO_IMPORT:
        importlib.import_module(name)
    gc.freeze()
    become_the_command(*fork_for_each_request())
    run_the_command()
