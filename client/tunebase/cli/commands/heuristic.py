"""`tunebase heuristic`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tunebase._display.values import counted, pairs, text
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
    member_column("timings", "configs to time", is_numeric=True),
    TerminalColumn("geomean slowdown", lambda row: _slowdown(row["geomean"]), is_numeric=True),
    TerminalColumn("worst slowdown", lambda row: _slowdown(row["worst"]), is_numeric=True),
    TerminalColumn("problems scored", lambda row: _coverage(row), is_numeric=True),
    TerminalColumn("baseline slowdown", lambda row: _of_baseline(row, "baseline_geomean"), is_numeric=True),
    TerminalColumn("speed-up", lambda row: _of_baseline(row, "speedup"), is_numeric=True),
    TerminalColumn("failed", lambda row: str(row["failed"] or ""), is_numeric=True),
    TerminalColumn("untried", lambda row: str(row["untried"] or ""), is_numeric=True),
]


class RuleChoice(StrEnum):
    best = "best"
    learned = "learned"
    tree = "tree"
    single = "single"
    set = "set"


class ConfigSyntax(StrEnum):
    triton = "triton"
    helion = "helion"
    json = "json"


@with_filters("kernel_hash", "device", "environment", "key", "shape", one_each=True)
def heuristic(
    kernel: Annotated[
        str, option("--kernel", "NAME", "The kernel to learn from, or a pattern such as 'triton_red_*'.")
    ],
    filters: Filters,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="FILE",
            help="Write a Python module that defines `pick(**key)`, or `configs` with --rule set.",
        ),
    ] = None,
    dump: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the rule as JSON, for `tunebase export --heuristic`."),
    ] = None,
    rule: Annotated[
        RuleChoice, typer.Option(help="The kind of rule to write. `best` takes the kind that scores best.")
    ] = RuleChoice.best,
    syntax: Annotated[
        ConfigSyntax | None, typer.Option(help="The syntax of the list of configs in the --out module.")
    ] = None,
    model: Annotated[
        str | None,
        option("--model", "NAME", "Score the rules on this model's problems, and fit them on all others."),
    ] = None,
    max_configs: Annotated[
        int | None, typer.Option(metavar="K", min=1, max=1000, help="The most configs that a rule may use.")
    ] = None,
    goal: Annotated[
        float | None,
        typer.Option(
            metavar="SLOWDOWN",
            help="The slowdown against the winner that a set of configs may leave on any problem. "
            "Default: 1.1, or 1.05 with --rule set.",
        ),
    ] = None,
    depth: Annotated[
        int, typer.Option(metavar="N", min=1, max=8, help="The depth of the decision tree.")
    ] = 3,
    output: FormatOption = Format.table,
    url: UrlOption = None,
    db: DbOption = None,
) -> None:
    """Learn a rule that picks a config without timing it.

    Four kinds of rule are fitted: one config for all shapes, a short set of configs to time, a small
    decision tree and a learned model. Each is scored on shapes, or on a model, that it was not fitted on.
    """
    from tunebase._heuristic.pick_file import GENERATED_VERSION, pick_source

    if syntax and not out:
        raise TunebaseError("--syntax is for the module that --out writes. Give --out FILE too.")
    for path in filter(None, (out, dump)):
        if path.is_dir() or not path.parent.is_dir():
            raise TunebaseError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    # A pattern is not a kernel's name, so it must not be reported as an unknown one.
    asked = filters if set(kernel) & set("*?") else filters | {"kernel": kernel}
    with open_filtered(url, db, asked) as client:
        options: Row = {"max_configs": max_configs, "goal": goal, "depth": depth, "model": model}
        answer = client.heuristic(
            kernel=kernel, rule=rule.value, rule_version=GENERATED_VERSION, **options, **filters
        )
    methods = {
        row["method"]: row | {"chosen": row["method"] == answer["chosen"]} for row in answer["methods"]
    }
    chosen = methods[answer["chosen"]]
    title = f"{answer['kernel']} on {answer['environment']}: {counted(answer['problems'], 'problem')}"
    held_out = "held-out shapes" if model is None else f"the held-out model {model}"
    if out:
        remarks = [title, *_score_lines(chosen, held_out), *answer["notes"]]
        out.write_text(pick_source(answer["rule"], remarks, syntax and syntax.value), encoding="utf-8")
    if dump:
        dump.write_text(json.dumps(answer["rule"], separators=(",", ":")) + "\n", encoding="utf-8")

    heading = text(f"{title}; scored on {held_out}")
    print_rows(methods.values(), output, _COLUMNS, title=lambda _: heading, folds_when_piped=True)
    if output is Format.table:
        _print_configs("Best single config", methods["single"])
        _print_configs(
            f"Smallest set that is within {answer['goal']:g}x of the best, if all its configs are timed",
            methods["set"],
        )
        if chosen["tree"]:
            print("\nSmall tree:", *(f"  {text(line)}" for line in chosen["tree"]), sep="\n")
    for line in answer["notes"]:
        note(text(line))
    for path in filter(None, (out, dump)):
        note(f"Wrote the {_METHODS[answer['chosen']]} to {path}. Its score covers {_coverage(chosen)}.")


def _slowdown(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"


def _coverage(row: Row) -> str:
    """Rounded down, so that only all is 100%."""
    return f"{row['scored']:,} of {row['problems']:,} ({100 * row['scored'] // row['problems']}%)" + (
        "" if row["covers_enough"] else ", too few"
    )


def _of_baseline(row: Row, name: str) -> str:
    if not row.get("compared"):
        return ""
    return _slowdown(row[name]) + ("" if row["compared"] == row["scored"] else f" (on {row['compared']:,})")


def _score_lines(row: Row, held_out: str) -> list[str]:
    timed = ", if all are timed" if row["timings"] else ""
    lines = [
        f"Slowdown on {held_out}{timed}: geomean {_slowdown(row['geomean'])}, "
        f"worst {_slowdown(row['worst'])}, scored on {_coverage(row)}"
    ]
    if row["failed"] or row["untried"]:
        lines.append(
            f"Not in that score: the pick failed on {row['failed']:,}, and is untried on {row['untried']:,}"
        )
    if row.get("compared"):
        lines.append(
            f"Baseline, on {row['compared']:,} of those: geomean {_slowdown(row['baseline_geomean'])}, "
            f"worst {_slowdown(row['baseline_worst'])}; speedup over it {_slowdown(row['speedup'])}"
        )
    return lines


def _print_configs(heading: str, method: Row) -> None:
    configs = method["configs"]
    print(f"\n{heading}:", *(f"  {pairs(config)}" for config in configs[:_MOST_LISTED]), sep="\n")
    if len(configs) > _MOST_LISTED:
        print(f"  and {len(configs) - _MOST_LISTED:,} more, which --format json lists")
