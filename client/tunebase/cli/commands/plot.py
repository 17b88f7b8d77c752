"""`tunebase plot`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import OF_RUNS, Filters, with_filters
from tunebase.cli.misses import misses, open_filtered
from tunebase.cli.options import DbOption, UrlOption
from tunebase.cli.render.output import note

app = typer.Typer(no_args_is_help=True, help="Write a chart as an HTML, PNG or SVG file.")

OutOption = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        help="The .html, .png or .svg file to write. Default: the chart's name with .html.",
    ),
]


class ConvergenceGrouping(StrEnum):
    runs = "runs"
    algorithms = "algorithms"


class ConvergenceAxis(StrEnum):
    configs = "configs"
    seconds = "seconds"


@app.command()
@with_filters(*OF_RUNS)
def convergence(
    filters: Filters,
    by: Annotated[
        ConvergenceGrouping, typer.Option("--by", help="Draw a line for each run, or for each algorithm.")
    ] = ConvergenceGrouping.runs,
    x: Annotated[
        ConvergenceAxis, typer.Option("--x", help="What the x-axis counts: configs tried, or seconds.")
    ] = ConvergenceAxis.configs,
    out: OutOption = None,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Plot how the best latency fell during each search."""
    _write("convergence", filters | {"by": by.value, "x": x.value}, out, url, db)


def _add_figure(figure: str, summary: str) -> None:
    @app.command(figure, help=summary)
    @with_filters(*OF_RUNS)
    def command(filters: Filters, out: OutOption = None, url: UrlOption = None, db: DbOption = None) -> None:
        _write(figure, filters, out, url, db)


_add_figure("compile", "Plot each config's compile time against its latency.")
_add_figure("heatmap", "Plot the slowdown of each config on each shape.")
_add_figure("params", "Plot latency against the values of each parameter.")


def _write(figure: Any, query: Filters, out: Path | None, url: str | None, db: str | None) -> None:
    from tunebase._display.charts.files import renderer_for

    out = out or Path(f"{figure}.html")
    render = renderer_for(out)
    with open_filtered(url, db, query) as client:
        spec = client.plot(figure, **query)
        if spec["usermeta"].get("empty"):
            raise TunebaseError(" ".join(misses(client, query)) or spec["description"])
    out.write_bytes(render(spec))
    for warning in spec["usermeta"].get("warnings", ()):
        note(warning)
    note(f"Wrote {out}.")
