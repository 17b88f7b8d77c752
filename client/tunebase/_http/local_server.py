"""Serves a database from a child process, on a free loopback port, for as long as it is needed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tunebase._http.server_seam import server
from tunebase._model.errors import TunebaseError

_STOP_TIMEOUT_S = 15


@contextmanager
def local_server(db: str) -> Iterator[tuple[str, str]]:
    """Yields the server's URL and a token for it. The server also ends if this process is killed."""
    # Settings meant for the user's real server, such as its TLS files, do not apply to this one.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TUNEBASE_")}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=environment | {"TUNEBASE_DB": db},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
        try:
            assert process.stdout is not None
            with process.stdout:
                url, _, token = process.stdout.readline().strip().partition(" ")
            if not token:
                log.seek(0)
                last_line = log.read().strip().rpartition("\n")[2]
                raise TunebaseError(f"The server did not start. {last_line}".strip())
            yield url, token
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate("\n", _STOP_TIMEOUT_S)
            process.kill()
            process.wait()


if __name__ == "__main__":
    try:
        with server().embedded(os.environ["TUNEBASE_DB"]) as address:
            print(*address, flush=True)
            sys.stdin.readline()
    except TunebaseError as error:
        sys.exit(" ".join(str(error).split()))
