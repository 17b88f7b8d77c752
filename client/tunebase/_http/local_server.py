"""Runs `tunebase serve` in a child process, on a free loopback port, for as long as it is needed."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from tunebase._model.errors import TunebaseError

_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 15


@contextmanager
def local_server(db: str) -> Iterator[tuple[str, str]]:
    """Yields the server's URL and a token for it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, token = f"http://127.0.0.1:{port}", secrets.token_urlsafe()
    # JobSettings meant for the user's real server, such as its TLS files, do not apply to this one.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TUNEBASE_")}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "tunebase", "serve", "--db", db, "--port", str(port)],
            env=environment | {"TUNEBASE_ADMIN_TOKEN": token},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            if not _becomes_healthy(url, process):
                log.seek(0)
                last_line = log.read().strip().rpartition("\n")[2].removeprefix("Error: ")
                raise TunebaseError(f"The server did not start. {last_line}")
            yield url, token
        finally:
            process.terminate()
            try:
                process.wait(_STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _becomes_healthy(url: str, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_TIMEOUT_S
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            try:
                if http.get(f"{url}/healthz").is_success:
                    return True
            except httpx.TransportError:
                pass
            time.sleep(0.05)
    return False
