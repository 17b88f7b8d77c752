"""The compile server of one job on one host. Jobs of the same name are compiled once, whoever sends them.

A client sends ("submit", job, priority), ("withdraw", names) or ("wait", names). Only the last is answered,
with the results that are ready, as soon as there is one. So the server never waits for a client to read.
"""

import socket
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from tunebase._tuning.compile.messages import CompileResult
from tunebase._tuning.compile.pool import COMPILER_ROLE, CompilePool
from tunebase._tuning.live.address import is_own_user
from tunebase._tuning.process.deadlines import Deadlines
from tunebase._tuning.process.fork_server import ForkServer
from tunebase._tuning.process.limits import usable_workers

# A waiting client gets an answer at least this often, so it can tell a long compilation from a dead server.
_HEARTBEAT_S = 0.5
# Training goes on for hours after tuning, and should have the workers' memory back.
_IDLE_S = 30
# Not a role, but what the fork server should import once for all the workers that compile for Inductor.
_INDUCTOR_HELPERS = "torch._inductor.runtime.triton_helpers:tl"


class CompileServer:
    def __init__(self, listener: socket.socket, pool: CompilePool) -> None:
        self._listener = listener
        self._pool = pool
        self._clients: list[Connection] = []
        self._waiting: dict[Connection, tuple[list[str], float]] = {}
        self._needed: set[str] = set()  # A rank may not withdraw what another waits for.

    def serve(self) -> None:
        self._accept()
        busy_at = time.monotonic()
        while self._clients:
            is_busy = bool(self._waiting or self._pool.connections())
            watched: list[Any] = [self._listener, *self._clients, *self._pool.connections()]
            readable: list[Any] = wait(watched, _HEARTBEAT_S if is_busy else _IDLE_S)
            if self._listener in readable:
                self._accept()
            for client in [client for client in self._clients if client in readable]:
                self._read(client)
            self._pool.advance(readable)
            self._answer()
            if is_busy or readable:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at >= _IDLE_S:
                self._pool.end_idle_workers()

    def _accept(self) -> None:
        with self._listener.accept()[0] as connection:
            if is_own_user(connection):
                self._clients.append(Connection(connection.detach()))

    def _read(self, client: Connection) -> None:
        try:
            while client.poll():
                match client.recv():
                    case ("submit", job, priority):
                        self._pool.submit(job, priority)
                        if priority <= 0:
                            self._needed.add(job.name)
                    case ("withdraw", names):
                        for name in set(names) - self._needed:
                            self._pool.withdraw(name)
                    case ("wait", names):
                        self._waiting[client] = names, time.monotonic() + _HEARTBEAT_S
        except (EOFError, OSError):
            self._clients.remove(client)
            self._waiting.pop(client, None)
            client.close()

    def _answer(self) -> None:
        for client, (names, due) in list(self._waiting.items()):
            results = [self._pool.finished[name] for name in names if name in self._pool.finished]
            # These went to an earlier server, or were lost with a connection. The client compiles them.
            results += [CompileResult(name) for name in names if name not in self._needed]
            if results or time.monotonic() >= due:
                del self._waiting[client]
                with suppress(OSError):  # The next read finds that the client has gone.
                    client.send(results)


def main() -> None:
    fork_server = ForkServer([COMPILER_ROLE, _INDUCTOR_HELPERS])
    try:
        pool = CompilePool(fork_server, dict, None, usable_workers(), Deadlines())
        CompileServer(socket.socket(fileno=int(sys.argv[1])), pool).serve()
    finally:
        fork_server.close()


if __name__ == "__main__":
    main()
