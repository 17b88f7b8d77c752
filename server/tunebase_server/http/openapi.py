"""Describes the routes in OpenAPI.

Bodies are read by msgspec, for speed, so FastAPI cannot derive their schemas. These come from the
records and columns that the routes use.
"""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from tunebase._model.records import MAX_RESULTS
from tunebase_server.errors import Refusal
from tunebase_server.http.parameters import CHOICES, DEFAULT_LIMIT
from tunebase_server.storage.listings.items import OBJECT_MEMBERS, Members

Schema = dict[str, Any]

_JSON_TYPES = {int: "integer", float: "number", bool: "boolean", str: "string"}
_components: dict[str, Schema] = {}


def _schema_of(kind: Any) -> Schema:
    described = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    # Drop the type argument from the names of generic records.
    (schema,), components = json.loads(
        re.sub(r'\b(Batch|BatchList|Result)(_dict|\[dict)[^"]*', r"\1", json.dumps(described))
    )
    _components.update(components)
    return dict(schema)


def operation(
    scope: str,
    answer: Schema | type,
    example: Any,
    *,
    body: tuple[Any, Mapping[str, Any]] | None = None,
    parameters: Sequence[Schema] = (),
    filters: Mapping[str, str] = {},
) -> dict[str, Any]:
    """The arguments of a route decorator. `body` is the request's type with its named examples."""
    extra: Schema = {"security": [{"token": [scope]}]}
    if parameters or filters:
        extra["parameters"] = [*parameters, *starmap(_filter, filters.items())]
    if not isinstance(answer, dict):
        answer = _schema_of(answer)
    if body:
        examples = {name: {"value": value} for name, value in body[1].items()}
        content = _content(_schema_of(body[0]), examples=examples)
        extra["requestBody"] = {"required": True, "content": content}
    refusal = _content(_schema_of(Refusal))
    responses = {
        200: {"description": "Done.", "content": _content(answer, example=example)},
        "4XX": {
            "description": f"Refused, with the reason. A token needs the scope `{scope}`.",
            "content": refusal,
        },
        503: {
            "description": "The database is unavailable. Try again after `Retry-After`.",
            "content": refusal,
        },
    }
    return {"responses": responses, "openapi_extra": extra}


def listing(members: Members, filters: Mapping[str, str], example: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of the decorator of a route that lists items."""
    item = {"type": "object", "properties": {name: _member(name, members) for name in members}}
    page = {
        "type": "object",
        "required": ["items", "next"],
        "properties": {"items": {"type": "array", "items": item}, "next": {"type": ["string", "null"]}},
    }
    limit = {"type": "integer", "minimum": 1, "maximum": MAX_RESULTS, "default": DEFAULT_LIMIT}
    parameters = [
        *starmap(_filter, filters.items()),
        _parameter("limit", "The most items a page.", limit),
        _parameter("cursor", "The `next` of the page before.", {"type": "string"}),
    ]
    shown = {name: value for name, value in example.items() if name in members}
    return operation("read", page, {"items": [shown], "next": None}, parameters=parameters)


def document(app: FastAPI) -> Schema:
    described = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    described["components"] = {
        "schemas": dict(sorted(_components.items())),
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return described


def _content(schema: Schema, **more: Any) -> Schema:
    return {"application/json": {"schema": schema, **more}}


def _member(name: str, members: Members) -> Schema:
    if name in ("ties", "except_runs"):
        return {"type": ["array", "null"]}
    if name in OBJECT_MEMBERS:
        return {"type": ["object", "null"]}
    if name.endswith("_at") or name in ("since", "before"):
        return {"type": ["string", "null"], "format": "date-time"}
    return {"type": [_JSON_TYPES[members[name].type.python_type], "null"]}


def _filter(name: str, description: str) -> Schema:
    if name.endswith("."):
        # The members of an object parameter are sent as parameters of their own.
        schema: Schema = {"type": "object", "propertyNames": {"pattern": f"^{re.escape(name)}"}}
        schema["additionalProperties"] = {"type": "string"}
        return _parameter(f"{name}NAME", description, schema) | {"example": {}}
    choices = {"enum": list(CHOICES[name])} if name in CHOICES else {}
    return _parameter(name, description, {"type": "string", **choices})


def _parameter(name: str, description: str, schema: Schema) -> Schema:
    return {"name": name, "in": "query", "description": description, "schema": schema}
