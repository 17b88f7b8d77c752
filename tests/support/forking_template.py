"""The process that `forking` forks from. Its standard input is a socket, on which requests arrive."""

import atexit
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

import typer

from tunebase.cli import app, main

SLOW_TO_IMPORT = (
    "alembic.command",
    "alembic.config",
    "encodings.idna",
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
    "uvicorn.lifespan.on",
    "uvicorn.loops.auto",
)


def prepare():
    """Does once what every command would begin with."""
    for name in SLOW_TO_IMPORT:
        importlib.import_module(name)
    parser = typer.main.get_command(app)
    typer.main.get_command = lambda _: parser
    gc.freeze()


def fork_for_each_request():
    """Returns only in a child, with the files that came with its request. Tells the tests how each ends."""
    tests = {}

    def report_endings():
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with suppress(OSError), socket.socket(fileno=tests.pop(ended[0])) as test:
                    test.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, lambda *_: None)
    endings, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    with endings, wakeup, socket.socket(fileno=os.dup(0)) as requests:
        while True:
            if endings in select.select([endings, requests], [], [])[0]:
                endings.recv(4096)
                report_endings()
            elif not (files := socket.recv_fds(requests, 1, 4)[1]):
                os._exit(0)
            elif child := os.fork():
                tests[child] = files.pop()
                for file in files:
                    os.close(file)
            else:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for file in tests.values():
                    os.close(file)
                return files


def become_the_command(*files):
    for number, file in enumerate(files[:3]):
        os.dup2(file, number)
        os.close(file)
    with socket.socket(fileno=files[3]) as test, test.makefile() as request:
        arguments, environment, folder = json.loads(request.readline())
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
    prepare()
    become_the_command(*fork_for_each_request())
    run_the_command()
