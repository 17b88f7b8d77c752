"""The table in Arrow's types, for Parquet files and data frames."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from tunebase._api.table.columns import surveyed
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject

try:
    import pyarrow as pa
except ModuleNotFoundError as error:
    raise TunebaseError("This needs pyarrow: pip install pyarrow") from error


def arrow_table(rows: Iterator[JsonObject]) -> Any:
    with surveyed(rows) as (kinds, batches):
        schema = schema_for(kinds)
        return pa.concat_tables([table_of(each, schema) for each in batches] or [schema.empty_table()])


def pandas_frame(rows: Iterator[JsonObject]) -> Any:
    try:
        pandas = import_module("pandas")
    except ModuleNotFoundError as error:
        raise TunebaseError("This needs pandas. Install it, or use results_table.") from error
    # By default one missing value would turn a column of integers into floats.
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    return arrow_table(rows).to_pandas(types_mapper=nullable.get)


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


def table_of(rows: Sequence[JsonObject], schema: "pa.Schema") -> "pa.Table":
    return pa.table([_array([row.get(field.name) for row in rows], field) for field in schema], schema=schema)


def _array(values: list[Any], field: "pa.Field") -> "pa.Array":
    if field.metadata:
        values = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
    elif pa.types.is_timestamp(field.type):
        return pa.array(values, pa.string()).cast(field.type)
    elif pa.types.is_floating(field.type):
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, field.type)
