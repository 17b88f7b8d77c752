"""The project's own table in memory, for notebooks."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from tunebase._api.client import Client
from tunebase._model.errors import TunebaseError
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.table.arrow import schema_for, table_of
from tunebase.formats.table.columns import flat_rows, surveyed


def arrow_table(client: Client, filters: Mapping[str, Any]) -> Any:
    import pyarrow as pa

    with surveyed(flat_rows(Selection(client, filters, lambda _: None))) as (kinds, batches):
        schema = schema_for(kinds)
        return pa.concat_tables([table_of(rows, schema) for rows in batches] or [schema.empty_table()])


def pandas_frame(client: Client, filters: Mapping[str, Any]) -> Any:
    import pyarrow as pa

    try:
        pandas = import_module("pandas")
    except ModuleNotFoundError as error:
        raise TunebaseError("This needs pandas. Install it, or use results_table.") from error
    # By default one missing value would turn a column of integers into floats.
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    return arrow_table(client, filters).to_pandas(types_mapper=nullable.get)
