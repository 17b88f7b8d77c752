"""Takes batches from the network to the writer, in bounded memory however many hosts post at once."""

import asyncio
from collections.abc import Callable

from fastapi import Request

from tunebase._model.records import MAX_BODY_BYTES, Receipt
from tunebase_server.errors import HttpError, InvalidBatch
from tunebase_server.http.auth import Authorizer
from tunebase_server.http.bodies import body_chunks, gunzip, is_gzipped
from tunebase_server.http.outline import Outline
from tunebase_server.storage.ingest.submission import Submission
from tunebase_server.storage.ingest.writer import Writer

_MOST_RECEIVED_BYTES = 48 * 2**20
_MOST_RESERVED_AHEAD = 2**20
_MOST_PARSED_BYTES = 8 * 2**20
_BYTES_A_VALUE = 16
_SMALL_BYTES = 2**14
# Up to this size, parsing holds up the event loop for less time than a thread would add.
_PARSED_IN_PLACE_BYTES = 2**19
# What a batch holds in memory beside its text and values.
_BYTES_A_BATCH = 2048

_ReadBatches = list[Submission | InvalidBatch]
_BodyReader = Callable[[bytes, Outline], _ReadBatches]


class BatchReceiver:
    def __init__(self, authorizer: Authorizer, writer: Writer) -> None:
        self._authorizer = authorizer
        self._writer = writer
        self._received_bytes = 0
        self._parsed_bytes = 0
        self._parsing = asyncio.Lock()
        self._drained = asyncio.Event()

    async def receive(self, request: Request, reader: _BodyReader) -> list[Receipt | InvalidBatch]:
        """The answer to each batch that `reader` finds in the body."""
        chunks: list[bytes] = []
        received = held = parsed = 0
        try:
            # Memory is reserved first, since bodies pile up while their requests wait for the token check.
            held += self._reserve(min(int(request.headers.get("content-length", 0)), _MOST_RESERVED_AHEAD))
            await self._authorizer.check(request, "write")
            gzipped = is_gzipped(request)
            async for chunk in body_chunks(request, MAX_BODY_BYTES):
                received += len(chunk)
                held += self._reserve(max(0, received - held))
                chunks.append(chunk)
            if received < _SMALL_BYTES and not gzipped and self._parsed_bytes <= _MOST_PARSED_BYTES:
                batches, parsed = _read(b"".join(chunks), reader)
            else:
                # A parsed batch is far larger than its gzip, so batches wait for the writer unparsed.
                async with self._parsing:
                    while self._parsed_bytes > _MOST_PARSED_BYTES:
                        self._drained.clear()
                        await self._drained.wait()
                    batches, parsed = await _parse(chunks, gzipped, reader)
            self._parsed_bytes += parsed
            valid = [batch for batch in batches if isinstance(batch, Submission)]
            for batch in valid:
                batch.token_name = self._authorizer.token_name(request)
            stored = iter(await asyncio.wrap_future(self._writer.submit(valid)) if valid else ())
            return [next(stored) if isinstance(batch, Submission) else batch for batch in batches]
        finally:
            self._received_bytes -= held
            self._parsed_bytes -= parsed
            self._drained.set()

    def _reserve(self, size: int) -> int:
        if self._received_bytes + size > _MOST_RECEIVED_BYTES:
            raise HttpError(429, "The server's queue of batches is full. Try again shortly.")
        self._received_bytes += size
        return size


async def _parse(chunks: list[bytes], gzipped: bool, reader: _BodyReader) -> tuple[_ReadBatches, int]:
    text = b"".join(chunks)
    chunks.clear()
    if gzipped:
        text = await asyncio.to_thread(gunzip, text)
    if len(text) > _PARSED_IN_PLACE_BYTES:
        return await asyncio.to_thread(_read, text, reader)
    return _read(text, reader)


def _read(text: bytes, reader: _BodyReader) -> tuple[_ReadBatches, int]:
    """The batches, and what they count for while they wait for the writer."""
    outline = Outline(text)
    batches = reader(text, outline)
    return batches, len(text) + _BYTES_A_VALUE * outline.values + _BYTES_A_BATCH * (len(batches) - 1)
