"""Reads request bodies, never holding more than their limit."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from typing import TypeVar

import msgspec
from fastapi import Request

from tunebase._model.records import MAX_BODY_BYTES, MAX_NESTING
from tunebase._model.storable import storable
from tunebase_server.errors import HttpError
from tunebase_server.http.outline import MOST_VALUES_OF_A_PART, Outline

T = TypeVar("T")

_SMALL_BODY_BYTES = 2**20
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_GZIP_STEP = 2**16
# A host that dies in mid-upload never closes its connection, and would hold its share of memory for good.
_LONGEST_SILENCE_S = 30


async def body_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    received, has_more = 0, True
    while has_more:
        try:
            async with asyncio.timeout(_LONGEST_SILENCE_S):
                message = await request.receive()
        except TimeoutError:
            raise HttpError(408, f"The request's body stopped arriving for {_LONGEST_SILENCE_S} s.") from None
        if message["type"] != "http.request":
            raise HttpError(400, "The body was cut short.")
        chunk, has_more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        if received > limit:
            raise _too_large(limit)
        yield chunk


async def small_body(request: Request, kind: type[T], *, escaped: bool = True) -> T:
    """Decode a JSON body of up to 1 MiB as `kind`. If `escaped`, its text is escaped as stored text is."""
    body = b"".join([chunk async for chunk in body_chunks(request, _SMALL_BODY_BYTES)])
    body = gunzip(body, _SMALL_BODY_BYTES) if is_gzipped(request) else body
    outline = Outline(body)
    if outline.values > MOST_VALUES_OF_A_PART:
        raise HttpError(413, f"The limit is {MOST_VALUES_OF_A_PART:,} values and names in this route's body.")
    try:
        if outline.nests_deeper(MAX_NESTING + 1):
            raise ValueError(f"The limit is {MAX_NESTING} levels of nesting")
        document = msgspec.json.decode(body)
        return msgspec.convert(storable(document) if escaped else document, kind)
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise HttpError(
            422, f"The request's body does not have the form that this route takes. {error}."
        ) from None


def is_gzipped(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise HttpError(415, "Send the body plain or with Content-Encoding gzip. No other encoding is read.")
    return encoding != "identity"


def gunzip(data: bytes, limit: int = MAX_BODY_BYTES) -> bytes:
    parts: list[bytes] = []
    room = limit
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
                    raise _too_large(limit)
                pending = inflater.unused_data
    except zlib.error:
        raise HttpError(400, "The body is not gzip, though its Content-Encoding says so.") from None
    if not inflater.eof:
        raise HttpError(400, "The gzip body was cut short.")
    return b"".join(parts)


def _too_large(limit: int) -> HttpError:
    return HttpError(413, f"The limit is {limit // 2**20} MiB a request, after decompression.")
