"""Takes batches from the network to the writer, in bounded memory however many hosts post at once."""

import asyncio

from fastapi import Request

from tunebase._records import MAX_BODY_BYTES, Receipt
from tunebase_server.errors import Refused
from tunebase_server.routes.batches import read_batch
from tunebase_server.routes.bodies import body_chunks, gunzip, is_gzipped
from tunebase_server.storage.submission import Submission
from tunebase_server.storage.writer import Writer

_MOST_RECEIVED_BYTES = 2 * MAX_BODY_BYTES
_MOST_PARSED_BYTES = 8 * 2**20
# Parsing a body under this size takes less than handing it to a thread would.
_SMALL_BYTES = 2**14


class Intake:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._received_bytes = 0
        self._parsed_bytes = 0
        self._turn = asyncio.Lock()
        self._drained = asyncio.Event()

    async def take(self, request: Request) -> Receipt:
        gzipped = is_gzipped(request)
        chunks: list[bytes] = []
        received = parsed = 0
        try:
            async for chunk in body_chunks(request, MAX_BODY_BYTES):
                if self._received_bytes + len(chunk) > _MOST_RECEIVED_BYTES:
                    raise Refused(429, "The server has all the batches it can hold. Try again shortly.")
                chunks.append(chunk)
                received += len(chunk)
                self._received_bytes += len(chunk)
            if received < _SMALL_BYTES and not gzipped:
                submission, size = _parse(chunks, gzipped)
            else:
                # A parsed batch is far larger than its gzip, so batches wait for the writer unparsed.
                async with self._turn:
                    while self._parsed_bytes > _MOST_PARSED_BYTES:
                        self._drained.clear()
                        await self._drained.wait()
                    submission, size = await asyncio.to_thread(_parse, chunks, gzipped)
            parsed = size
            self._parsed_bytes += parsed
            return await asyncio.wrap_future(self._writer.submit(submission))
        finally:
            self._received_bytes -= received
            self._parsed_bytes -= parsed
            self._drained.set()


def _parse(chunks: list[bytes], gzipped: bool) -> tuple[Submission, int]:
    body = b"".join(chunks)
    chunks.clear()
    if gzipped:
        body = gunzip(body)
    return read_batch(body), len(body)
