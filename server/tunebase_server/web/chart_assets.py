"""The scripts and the style sheet that draw charts in a browser. They hold no data, so they need no token."""

import asyncio
import gzip
import hashlib
import subprocess
import sys
import threading
from functools import cache

from fastapi import APIRouter, Request, Response

from tunebase._display.charts import asset
from tunebase_server.errors import Unavailable

router = APIRouter(prefix="/charts", include_in_schema=False)

_SCRIPT = "text/javascript; charset=utf-8"
_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
_BUNDLE_TIMEOUT_S = 120
_bundling = threading.Lock()


@router.get("/chart.js")
async def script(request: Request) -> Response:
    return _cached(request, _packed("chart.js"), _SCRIPT)


@router.get("/chart.css")
async def style(request: Request) -> Response:
    return _cached(request, _packed("chart.css"), "text/css; charset=utf-8")


@router.get("/vega.js")
async def library(request: Request) -> Response:
    def once() -> bytes:
        with _bundling:
            return _library()

    return _cached(request, await asyncio.to_thread(once), _SCRIPT)


@cache
def _packed(name: str) -> bytes:
    return gzip.compress(asset(name).encode(), mtime=0)


@cache
def _library() -> bytes:
    """Bundle Vega in a child process, since vl-convert's JavaScript engine never frees its memory."""
    try:
        command = [sys.executable, "-P", "-c", _BUNDLE]
        made = subprocess.run(command, capture_output=True, check=True, timeout=_BUNDLE_TIMEOUT_S)
    except (OSError, subprocess.SubprocessError) as error:
        raise Unavailable("The chart library could not be made. Is vl-convert-python installed?") from error
    return gzip.compress(made.stdout, 6, mtime=0)


def _cached(request: Request, packed: bytes, media_type: str) -> Response:
    tag = f'W/"{hashlib.sha256(packed).hexdigest()[:20]}"'
    headers = {"ETag": tag, "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if request.headers.get("If-None-Match") == tag:
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(gzip.decompress(packed), 200, headers, media_type)
