"""The table in Arrow's types, for Parquet files and data frames."""

import json
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from tunebase._api.table.columns import COLUMNS, column_named, surveyed
from tunebase._api.table.pages import PageColumns
from tunebase._model.errors import TunebaseError

try:
    import pyarrow as pa
except ModuleNotFoundError as error:
    raise TunebaseError("This needs pyarrow: pip install pyarrow") from error

__all__ = ["arrow_table", "pa", "pandas_frame", "schema_for", "table_of"]

_json_text = json.JSONEncoder(ensure_ascii=False).encode


def arrow_table(pages: Iterable[PageColumns]) -> Any:
    with surveyed(pages) as (kinds, held):
        schema = schema_for(kinds)
        return pa.concat_tables([table_of(each, schema) for each in held] or [schema.empty_table()])


def pandas_frame(pages: Iterable[PageColumns]) -> Any:
    try:
        pandas = import_module("pandas")
    except ModuleNotFoundError as error:
        raise TunebaseError("This needs pandas. Install it, or use results_table.") from error
    # By default one missing value would turn a column of integers into floats.
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    return arrow_table(pages).to_pandas(types_mapper=nullable.get)


def schema_for(kinds: Mapping[str, set[type]]) -> "pa.Schema":
    """A column whose values are lists, objects or of mixed types holds their JSON text."""
    fields = []
    for name, types in kinds.items():
        present = types - {type(None)}
        if name == "measured_at":
            fields.append(pa.field(name, pa.timestamp("us", "UTC")))
        elif present in ({int}, {bool}, {str}):
            fields.append(
                pa.field(name, {int: pa.int64(), bool: pa.bool_(), str: pa.string()}[present.pop()])
            )
        elif present in ({float}, {int, float}):
            fields.append(pa.field(name, pa.float64()))
        else:
            fields.append(pa.field(name, pa.string(), metadata={"encoding": "json"}))
    return pa.schema(fields)


def table_of(page: PageColumns, schema: "pa.Schema") -> "pa.Table":
    arrays = []
    indices: dict[int, pa.Array] = {}  # Many columns have the same list of places.
    for field in schema:
        values, places = column_named(page, field.name)
        array = _array(values, field)
        if places is not None:
            if id(places) not in indices:
                indices[id(places)] = pa.array(places, pa.int32())
            array = array.take(indices[id(places)])
        arrays.append(array)
    return pa.table(arrays, schema=schema)


def _array(values: list[Any], field: "pa.Field") -> "pa.Array":
    if field.metadata:
        values = [None if value is None else _json_text(value) for value in values]
    elif pa.types.is_floating(field.type) and field.name not in COLUMNS:  # A member may be an integer.
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, field.type)
