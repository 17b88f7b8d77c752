"""Connects to a job's compile server on this host, and starts it if it is not running."""

import errno
import os
import socket
import struct
import subprocess
import sys
import time

from tunebase._model.identity import text_hash

_ATTEMPTS = 50
# Workers need no GPU. With none in sight, nothing that they import can take its memory.
WITHOUT_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "0"}


def connect(job: str) -> socket.socket:
    """Of several ranks that start together, the one that gets the address starts the server."""
    # An abstract address leaves no file behind. Another Python environment may have another Triton.
    address = f"\0tunebase-compile-{text_hash(f'{job} {os.getuid()} {sys.prefix}')}"
    for _ in range(_ATTEMPTS):
        with socket.socket(socket.AF_UNIX) as listener:
            is_ours = _listens(listener, address)
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(None)  # The program may have set a default, which makes it non-blocking.
            if connection.connect_ex(address) == 0 and is_own_user(connection):
                if is_ours:
                    _start_server(listener)
                return connection
            connection.close()
        time.sleep(0.02)
    raise OSError(errno.ECONNREFUSED, "the compile server cannot be reached")


def is_own_user(connection: socket.socket) -> bool:
    """Both ends unpickle what they read, and an abstract address has no permissions."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", credentials)[1] == os.getuid())


def worker_variables() -> dict[str, str]:
    return {
        name: value for name, value in os.environ.items() if not name.startswith("TUNEBASE_")
    } | WITHOUT_GPUS


def _listens(listener: socket.socket, address: str) -> bool:
    try:
        listener.bind(address)
    except OSError:
        return False
    listener.listen(socket.SOMAXCONN)
    return True


def _start_server(listener: socket.socket) -> None:
    """A shell starts it and leaves, so that a program which waits for its children finds no stranger."""
    command = [sys.executable, "-P", "-m", "tunebase._tuning.live.server", str(listener.fileno())]
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *command],
        pass_fds=[listener.fileno()],
        env=worker_variables(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
