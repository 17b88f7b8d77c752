"""HTTP requests from several threads at once."""

from typing import Any

import httpx


class ClientPool:
    """Gives each request in flight an `httpx.Client` of its own, and keeps it for a later request.

    Threads cannot safely share one client. Its pool may close an idle connection that it has just given
    to another thread, whose request then fails with "Bad file descriptor".
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._all: list[httpx.Client] = []
        self._idle = [self._new_client()]  # Now, so that bad settings fail here.

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            return client.request(method, path, **options)
        finally:
            self._idle.append(client)

    def close(self) -> None:
        for client in self._all:
            client.close()

    def _new_client(self) -> httpx.Client:
        client = httpx.Client(**self._settings)
        self._all.append(client)
        return client
