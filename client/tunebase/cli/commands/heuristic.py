"""`tunebase heuristic`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tunebase._display.values import pairs, text
from tunebase._model.errors import TunebaseError
from tunebase.cli.filters import Filters, with_filters
from tunebase.cli.misses import open_filtered
from tunebase.cli.options import DbOption, Format, FormatOption, UrlOption, option
from tunebase.cli.render.output import Row, TerminalColumn, member_column, note, print_rows

_MOST_LISTED = 20
_METHODS = {
    "single": "best single config",
    "set": "smallest set",
    "tree": "small tree",
    "learned": "learned rule",
}
_COLUMNS = [
    TerminalColumn("method", lambda row: _METHODS.get(row["method"], text(row["method"]))),
    TerminalColumn("configs", lambda row: str(len(row["configs"])), is_numeric=True),
    member_column("timings", is_numeric=True),
    TerminalColumn("geomean", lambda row: _slowdown(row["geomean"]), is_numeric=True),
    TerminalColumn("worst", lambda row: _slowdown(row["worst"]), is_numeric=True),
    member_column("scored", is_numeric=True),
    TerminalColumn("failed", lambda row: str(row["failed"] or ""), is_numeric=True),
    TerminalColumn("untried", lambda row: str(row["untried"] or ""), is_numeric=True),
]


class RuleChoice(StrEnum):
    best = "best"
    learned = "learned"
    tree = "tree"
    single = "single"


@with_filters("kernel_hash", "device", "environment", "key", one_each=True)
def heuristic(
    kernel: Annotated[str, option("--kernel", "NAME", "A kernel, or a pattern such as 'triton_red_*'.")],
    filters: Filters,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Write a module that defines pick(**key)."),
    ] = None,
    dump: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the fitted rule as JSON.")] = None,
    rule: Annotated[
        RuleChoice, typer.Option(help="The rule to write; best is the one that scores best.")
    ] = RuleChoice.best,
    max_configs: Annotated[
        int | None, typer.Option(metavar="K", min=1, max=1000, help="The most configs that a method may use.")
    ] = None,
    goal: Annotated[
        float, typer.Option(metavar="SLOWDOWN", help="How near the smallest set must bring every problem.")
    ] = 1.1,
    depth: Annotated[int, typer.Option(metavar="N", min=1, max=8, help="The depth of the small tree.")] = 3,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Learn to pick a config with no timing, and score that on held-out shapes."""
    from tunebase._heuristic.pick_file import pick_source

    for path in filter(None, (out, dump)):
        if path.is_dir() or not path.parent.is_dir():
            raise TunebaseError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    # A pattern is not a kernel's name, so it must not be reported as an unknown one.
    asked = filters if set(kernel) & set("*?") else filters | {"kernel": kernel}
    with open_filtered(url, db, asked) as client:
        answer = client.heuristic(
            kernel=kernel, rule=rule.value, max_configs=max_configs, goal=goal, depth=depth, **filters
        )
    methods = {
        row["method"]: row | {"chosen": row["method"] == answer["chosen"]} for row in answer["methods"]
    }
    chosen = methods[answer["chosen"]]
    title = f"{answer['kernel']} on {answer['environment']}: {answer['problems']:,} problems"
    if out:
        geomean, worst = _slowdown(chosen["geomean"]), _slowdown(chosen["worst"])
        score = f"Slowdown on held-out shapes: geomean {geomean}, worst {worst}"
        out.write_text(pick_source(answer["rule"], [title, score, *(chosen["tree"] or ())]), encoding="utf-8")
    if dump:
        dump.write_text(json.dumps(answer["rule"], separators=(",", ":")) + "\n", encoding="utf-8")

    print_rows(
        methods.values(), output, _COLUMNS, title=lambda _: text(f"{title}; slowdown on held-out shapes")
    )
    if output is Format.table:
        _print_configs("Best single config", methods["single"])
        _print_configs(f"Smallest set within {goal:g} of the best, if all are timed", methods["set"])
        if chosen["tree"]:
            print("\nSmall tree:", *(f"  {text(line)}" for line in chosen["tree"]), sep="\n")
    for line in answer["notes"]:
        note(text(line))
    for path in filter(None, (out, dump)):
        note(f"Wrote the {_METHODS[answer['chosen']]} to {path}.")


def _slowdown(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"


def _print_configs(heading: str, method: Row) -> None:
    configs = method["configs"]
    print(f"\n{heading}:", *(f"  {pairs(config)}" for config in configs[:_MOST_LISTED]), sep="\n")
    if len(configs) > _MOST_LISTED:
        print(f"  and {len(configs) - _MOST_LISTED:,} more, which --format json lists")
