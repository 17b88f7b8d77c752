"""Reads request bodies, never holding more than their limit."""

import zlib
from collections.abc import AsyncIterator

from fastapi import Request
from starlette.requests import ClientDisconnect

from tunebase._records import MAX_BODY_BYTES
from tunebase_server.errors import Refused

_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_GZIP_STEP = 2**16


async def body_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    received = 0
    try:
        async for chunk in request.stream():
            received += len(chunk)
            if received > limit:
                raise _too_large(limit)
            yield chunk
    except ClientDisconnect:
        raise Refused(400, "The body was cut short.") from None


def is_gzipped(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise Refused(415, "The only Content-Encoding that is read is gzip.")
    return encoding != "identity"


def gunzip(data: bytes) -> bytes:
    parts: list[bytes] = []
    room = MAX_BODY_BYTES
    inflater = zlib.decompressobj(_GZIP_WINDOW)
    try:
        # In steps, since each member of a gzip file makes zlib copy whatever input follows it.
        for start in range(0, len(data), _GZIP_STEP):
            pending = data[start : start + _GZIP_STEP]
            while pending:
                if inflater.eof:
                    inflater = zlib.decompressobj(_GZIP_WINDOW)
                parts.append(inflater.decompress(pending, room + 1))
                room -= len(parts[-1])
                if room < 0:
                    raise _too_large(MAX_BODY_BYTES)
                pending = inflater.unused_data
    except zlib.error:
        raise Refused(400, "The body is not gzip, though its Content-Encoding says so.") from None
    if not inflater.eof:
        raise Refused(400, "The gzip body was cut short.")
    return b"".join(parts)


def _too_large(limit: int) -> Refused:
    return Refused(413, f"The limit is {limit // 2**20} MiB a request, after decompression.")
