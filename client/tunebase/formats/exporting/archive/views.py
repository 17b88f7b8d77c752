"""The SQL views' columns in Arrow's types. Objects are JSON text, which every engine can read."""

from collections.abc import Sequence
from typing import Any

import msgspec

from tunebase._api.table.arrow import pa, table_of
from tunebase._api.table.pages import PageColumns, ResultColumn
from tunebase._model.records import JsonObject

_COLUMNS = {
    # With no `excluded`, which would go stale: readers work it out from `v_exclusions`.
    "results": "run_id seq host device environment tuner model kernel kernel_hash kernel_path key config"
    " config_hash status latency_ms spread_ms samples stage checked baseline error source_status compile_s"
    " registers spills shared_bytes generation elapsed_s measured_at received_at facts specialization"
    " algorithm run_received_at",
    "v_best": "kernel kernel_hash key device environment versions timing config config_hash latency_ms"
    " spread_ms baseline_ms samples runs hosts configs checked confirmed pinned speedup ties specialization"
    " overridden_pin",
    "v_runs": "run_id host device environment tuner algorithm model run_group shard origin gpu versions"
    " timing tags facts search_space started_at finished_at last_received_at results ok failed problems"
    " kernels kernel token_name excluded_results pruned run_received_at",
    "v_kernels": "kernel kernel_hash kernel_path problems runs ok failed last_received_at kernel_source",
    "v_rulings": "kernel kernel_hash key device environment config config_hash ruling reason overridden_by"
    " made_at specialization token_name",
    "v_exclusions": "host run_id since before except_runs reason made_at token_name",
}
_OBJECTS = frozenset(
    {"key", "config", "facts", "specialization", "versions", "timing", "ties", "gpu", "tags"}
    | {"search_space", "except_runs"}
)
_TIME = pa.timestamp("us", "UTC")
_NAMES_BY_TYPE = {
    pa.int64(): "seq samples registers spills shared_bytes generation runs hosts configs results ok failed"
    " problems kernels excluded_results pruned",
    pa.float64(): "latency_ms spread_ms baseline_ms compile_s elapsed_s speedup",
    pa.bool_(): "checked confirmed pinned",
    _TIME: "measured_at received_at run_received_at started_at finished_at last_received_at made_at since"
    " before",
}
_TYPES = {name: kind for kind, names in _NAMES_BY_TYPE.items() for name in names.split()}
SCHEMAS = {
    view: pa.schema([(name, _TYPES.get(name, pa.string())) for name in names.split()])
    for view, names in _COLUMNS.items()
}

# With sorted members, equal objects are equal text, as joins on `key` need.
_encode = msgspec.json.Encoder(order="sorted").encode


def results_table(page: PageColumns) -> "pa.Table":
    texts = {name: ResultColumn(_texts(page[name].values), page[name].places) for name in _OBJECTS & {*page}}
    return table_of(page | texts, SCHEMAS["results"])


def items_table(view: str, items: Sequence[JsonObject]) -> "pa.Table":
    """The view's rows, from the items of the route that lists the same things."""
    arrays = []
    for field in SCHEMAS[view]:
        values = [item["group" if field.name == "run_group" else field.name] for item in items]
        if field.name == "key":
            values = [None if item.get("all_shapes") else item["key"] for item in items]
        if field.name in _OBJECTS:
            values = _texts(values)
        arrays.append(times(values) if field.type == _TIME else pa.array(values, field.type))
    return pa.table(arrays, schema=SCHEMAS[view])


def times(texts: list[str | None]) -> "pa.Array":
    return pa.array(texts, pa.string()).cast(_TIME)


def _texts(objects: list[Any]) -> list[bytes | None]:
    return [None if each is None else _encode(each) for each in objects]
