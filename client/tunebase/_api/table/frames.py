"""The table in memory, for notebooks."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from tunebase._api.table.arrow import schema_for, table_of
from tunebase._api.table.columns import surveyed
from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject


def arrow_table(rows: Iterator[JsonObject]) -> Any:
    import pyarrow as pa

    with surveyed(rows) as (kinds, batches):
        schema = schema_for(kinds)
        return pa.concat_tables([table_of(each, schema) for each in batches] or [schema.empty_table()])


def pandas_frame(rows: Iterator[JsonObject]) -> Any:
    import pyarrow as pa

    try:
        pandas = import_module("pandas")
    except ModuleNotFoundError as error:
        raise TunebaseError("This needs pandas. Install it, or use results_table.") from error
    # By default one missing value would turn a column of integers into floats.
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    return arrow_table(rows).to_pandas(types_mapper=nullable.get)
