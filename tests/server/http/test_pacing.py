import asyncio
import socket

import uvicorn
import uvloop
from uvicorn.server import ServerState

from tunebase_server.http import pacing

HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000000\r\n\r\n"


async def refuse(scope, receive, send):
    await send({"type": "http.response.start", "status": 429})
    await send({"type": "http.response.body"})


def test_connections_that_always_have_more_to_send_are_read_in_turn(monkeypatch):
    monkeypatch.setattr(pacing, "_MOST_BYTES_IN_ONE_GO", 2500)
    senders, reads = {}, []

    class Flooded(pacing.PacedProtocol):
        def data_received(self, data):
            super().data_received(data)
            reads.append(self)
            senders[self].send(bytes(1000))

    async def flood():
        config, state = uvicorn.Config(refuse, log_config=None, ws="none"), ServerState()
        for _ in range(20):
            ours, theirs = socket.socketpair()
            protocol = Flooded(config, state, {})
            senders[protocol] = theirs
            await asyncio.get_running_loop().connect_accepted_socket(lambda p=protocol: p, ours)
        for sender in senders.values():
            sender.send(HEAD)
        while len(reads) < 2000:
            await asyncio.sleep(0)
        for protocol, sender in senders.items():
            protocol.transport.abort()
            sender.close()
        await asyncio.sleep(0)

    uvloop.run(flood())
    assert min(map(reads.count, senders)) >= 80
