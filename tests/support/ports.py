"""Loopback ports for servers that must come back on the same one."""

import random
import socket

_random = random.SystemRandom()


def free_port():
    # Below the range that the kernel hands out, so that no connection takes it while its server is down.
    while True:
        port = _random.randrange(15_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
