"""Pauses reading every few MiB, so that a burst of uploads waits in the kernel's socket buffers.

The event loop reads every ready connection before it runs any request. With a thousand hosts posting at once,
that is hundreds of megabytes held before the first can be taken or refused.
"""

from itertools import count
from operator import attrgetter
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_BYTES_IN_ONE_GO = 4 * 2**20
_turns = count(1)


class PacedProtocol(HttpToolsProtocol):
    _bytes_since_pause = 0
    last_turn = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.last_turn = next(_turns)
        PacedProtocol._bytes_since_pause += len(data)
        if PacedProtocol._bytes_since_pause > _MOST_BYTES_IN_ONE_GO:
            PacedProtocol._bytes_since_pause = 0
            paused: list[Any] = [each for each in self.connections if _is_reading(each)]
            for connection in paused:
                connection.transport.pause_reading()
            # Resume after the requests already read have run. That is two loop iterations later, since a
            # socket moves to the back of the kernel's ready list only if it stays paused over a poll.
            self.loop.call_soon(self.loop.call_soon, _resume, paused)

    def on_response_complete(self) -> None:
        # Free what was read of a refused body, which uvicorn keeps until the connection's next request.
        if self.cycle.response_complete:
            self.cycle.body = self.cycle.body[:0]
        super().on_response_complete()


def _is_reading(connection: Any) -> bool:
    return not connection.transport.is_closing() and not connection.flow.read_paused


def _resume(connections: list[Any]) -> None:
    # Whoever has waited longest is read first. With a fixed order, a flood would starve the last ones.
    for connection in sorted(filter(_is_reading, connections), key=attrgetter("last_turn")):
        connection.transport.resume_reading()
