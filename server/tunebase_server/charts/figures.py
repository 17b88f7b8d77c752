"""The figures by name, as the REST route and the pages ask for them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from starlette.datastructures import QueryParams

from tunebase_server.charts import convergence
from tunebase_server.charts.compile_time import compile_time
from tunebase_server.charts.heatmap import heatmap
from tunebase_server.charts.params import params
from tunebase_server.charts.theme import Spec
from tunebase_server.errors import HttpError
from tunebase_server.http.parameters import (
    SEARCH_FILTERS,
    read_filters,
)


class Figure(NamedTuple):
    draw: Callable[..., Spec]
    summary: str
    options: Mapping[str, Sequence[str]] = {}


FIGURES = {
    "convergence": Figure(
        convergence.convergence, "The best latency so far, as searches went on.", convergence.OPTIONS
    ),
    "compile": Figure(compile_time, "Each config's compile time against its latency."),
    "heatmap": Figure(heatmap, "The slowdown of each config on each shape."),
    "params": Figure(params, "Latency by the value of each parameter."),
}


def asked_for(name: str, query: QueryParams) -> Callable[..., Spec]:
    figure = FIGURES[name]
    filters = read_filters(query, SEARCH_FILTERS, own=figure.options)
    return partial(figure.draw, filters=filters, **chosen(query, figure.options))


def chosen(query: QueryParams, options: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each option's value, which is the first of its choices unless the query has another."""
    values = {name: query.get(name, choices[0]) for name, choices in options.items()}
    for name, value in values.items():
        if value not in options[name]:
            raise HttpError(422, f"{name} is {' or '.join(options[name])}.")
    return values
