"""JSON answers."""

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Response


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")
