"""Prints the answer of `explain`."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from tunebase._display.shapes import readable_shape, shape_of
from tunebase._display.values import counted, latency, pairs, text
from tunebase.cli.options import Format
from tunebase.cli.render.output import (
    Row,
    TerminalColumn,
    print_json,
    print_rows,
    print_table,
    print_wrapped,
    titled_groups,
)
from tunebase.cli.render.tables import kernel_title

_SUBJECT = ("kernel", "kernel_hash", "device", "environment")
_MOST_NAMES = 4
_MOST_CAUSES = 5
_LACKS = {
    "runs_hiding_failures": "does not report failures",
    "runs_hiding_losers": "lists only the fastest configs, so others may have been tried",
}
_LEGEND = (
    "A trial is one config on one problem. Wins and ties count problems. The slowdown (at best, geomean, "
    "at worst) is that of the fastest config with the value, against each problem's winner. A parameter's "
    "effect is the share of the variance in log latency, within a problem, that it explains alone."
)


def print_explanations(items: Sequence[Row], output: Format) -> None:
    if output is Format.json:
        print_json(items)
    elif output is Format.csv:
        print_rows((row for item in items for row in _flat_rows(item)), output, ())
    else:
        for group in titled_groups(items, _title, "Nothing to explain."):
            for item in group:
                (_print_verdict if item["verdict"] else _print_overview)(item)
        if any(item["tried"] and not item["verdict"] for item in items):
            print()
            print_wrapped(_LEGEND, indent=0)


def _title(item: Row) -> str:
    return kernel_title({**item, "kernel": item["kernel"] or "unnamed kernel"})


def _flat_rows(item: Row) -> Iterator[Row]:
    subject = {name: item[name] for name in _SUBJECT}
    if item["verdict"]:
        yield {**subject, "parameter": None, **item["verdict"]}
        return
    for parameter in item["parameters"]:
        for value in parameter["values"]:
            yield {**subject, "parameter": parameter["name"], "importance": parameter["importance"], **value}


def _print_overview(item: Row) -> None:
    space = item["space"]
    print_wrapped(_size(space), label="  space    ")
    print_wrapped(_covered(item), label="  covered  ")
    if failures := sum(item["failed"].values()):
        print_wrapped(f"{failures / item['tried']:.1%} of trials: {_causes(item)}", label="  failed   ")
    causes = item.get("causes", [])
    for each in causes[:_MOST_CAUSES]:
        told = f"{each['results']:,} {text(each['status'])}: {text(each['cause'])}"
        print_wrapped(told, label="  cause    ")
    if rest := causes[_MOST_CAUSES:]:
        print_wrapped(f"and {counted(len(rest), 'rarer cause')}; see --format json", label="  cause    ")
    for name, lack in _LACKS.items():
        if item.get(name):
            print_wrapped(f"The source of {counted(item[name], 'run')} {lack}.", label="  note     ")
    for rule in space["rules"]:
        print_wrapped(_rule(rule), label=f"  {text(rule['by']):<9}")
    single = [each for each in item["parameters"] if len(each["values"]) == 1]
    if fixed := _only_values(each for each in single if each.get("fixed")):
        print_wrapped(fixed, label="  fixed    ")
    if sampled := _only_values(each for each in single if not each.get("fixed")):
        print_wrapped(f"only one value of each: {sampled}", label="  sampled  ")
    if varied := [each for each in item["parameters"] if len(each["values"]) != 1]:
        effects = [f"{text(p['name'])} {p['importance']:.0%}" for p in varied if p["importance"] is not None]
        if effects:
            print_wrapped(", ".join(effects), label="  effect   ")
        _print_values(varied, is_cause_told=len(item["failed"]) == 1)


def _only_values(parameters: Iterable[Row]) -> str:
    return pairs({each["name"]: each["values"][0]["value"] for each in parameters})


def _print_verdict(item: Row) -> None:
    verdict = item["verdict"]
    print()
    print_wrapped(text(verdict["summary"]))
    for line in verdict["evidence"]:
        print_wrapped(text(line), label="  - ")
    if closest := verdict["closest"]:
        mine, winners = closest["config"], closest["winner_config"]
        shape = readable_shape(item["kernel"], shape_of(closest["key"], closest.get("specialization")))
        where = f", on {pairs(shape)}" if shape else ""
        print_wrapped(f"At its best it takes {latency(closest['latency_ms'])}{where}:", label="  - ")
        print_wrapped(pairs(mine), label="      ")
        if other := {
            name: winners.get(name) for name in winners | mine if winners.get(name) != mine.get(name)
        }:
            winner = f"The winner there takes {latency(closest['winner_ms'])}, and differs in"
            print_wrapped(f"{winner} {pairs(other)}", label="  - ")
    name = verdict["parameter"]
    if peers := [
        each for each in item["parameters"] if name in (each["name"], each["name"].rpartition("[")[0])
    ]:
        _print_values(peers)


def _print_values(parameters: Sequence[Row], *, is_cause_told: bool = False) -> None:
    print()
    rows: list[Row] = []
    for parameter in parameters:
        lines = _merged(parameter["values"], is_cause_told)
        if parameter["values_left_out"]:
            lines.append({"shown": "...", "note": counted(parameter["values_left_out"], "more value")})
        rows += [{**line, "shown": f"{text(parameter['name'])}={line['shown']}"} for line in lines]
    print_table(rows, [column for column in _COLUMNS if any(map(column.cell, rows))], folds_when_piped=True)


def _merged(values: Sequence[Row], is_cause_told: bool) -> list[Row]:
    """A line for each value that has trials, and one for each set of untried values with the same note."""
    lines: list[Row] = []
    untried: dict[str, list[str]] = {}
    for value in values:
        shown = "unset" if value["value"] is None else text(value["value"]) or '""'
        if value["tried"]:
            lines.append({**value, "shown": shown, "note": _note(value, is_cause_told)})
        else:
            untried.setdefault(_note(value, is_cause_told), []).append(shown)
    return [*lines, *({"shown": ", ".join(shown), "note": note} for note, shown in untried.items())]


def _note(value: Row, is_cause_told: bool) -> str:
    finding, exclusions = value["finding"], value["exclusions"]
    if finding == "ruled_out":
        return f"ruled out ({text(exclusions[0]['by'])})"
    causes = _causes(value) if len(value["failed"]) > 1 else "".join(value["failed"])
    notes = [
        {"never_sampled": "never sampled", "untimed": "no timing"}.get(finding),
        f"always {causes}" if finding == "always_failed" else "" if is_cause_told else causes,
        exclusions and f"ruled out on {counted(exclusions[0]['problems'], 'problem')}",
    ]
    return "; ".join(filter(None, notes))


def _count(name: str, heading: str) -> TerminalColumn:
    return TerminalColumn(heading, lambda row: f"{row[name]:,}" if row.get(name) else "", is_numeric=True)


def _slowdown(heading: str, name: str, *, least_problems: int = 1) -> TerminalColumn:
    def cell(row: Row) -> str:
        return f"{row[name]:.2f}x" if row.get("problems_timed", 0) >= least_problems else ""

    return TerminalColumn(heading, cell, is_numeric=True)


_COLUMNS = (
    TerminalColumn("value", lambda row: row["shown"], wraps=True),
    _count("tried", "trials"),
    _count("won", "wins"),
    _count("tied", "ties"),
    _slowdown("at best", "best_slowdown"),
    _slowdown("geomean", "geomean_slowdown", least_problems=2),
    _slowdown("at worst", "worst_slowdown", least_problems=2),
    TerminalColumn(
        "failed", lambda row: f"{sum(row['failed'].values()):,}" if row.get("failed") else "", True
    ),
    TerminalColumn("note", lambda row: row["note"], wraps=True),
)


def _size(space: Row) -> str:
    if space["size"] is None:
        return "of unknown size"
    configs = "1 config" if space["size"] == 1 else f"{_large(space['size'])} configs"
    return (
        configs if space["source"] == "declared" else f"not declared; the values tried combine into {configs}"
    )


def _covered(item: Row) -> str:
    space = item["space"]
    scope = f"{counted(item['problems'], 'problem')}, " * bool(item["problems"]) + counted(
        item["runs"], "run"
    )
    if space["covered"] is None:
        return f"{counted(space['tried'], 'trial')} ({scope})"
    percent = 100 * space["covered"]
    share = f"{percent:.1f}%" if percent >= 1 else f"{percent:.2g}%"
    possible = "about " * space["estimated"] + _large(space["candidates"])
    trials = "trial" if space["candidates"] == 1 else "trials"
    return f"{share}: {space['tried']:,} of {possible} possible {trials} ({scope})"


def _rule(rule: Row) -> str:
    names = [text(name) for name in rule["parameters"]]
    subject = ", ".join(names) if len(names) <= _MOST_NAMES else f"{len(names):,} parameters"
    if rule["values"]:
        subject += "=" + ",".join(map(text, rule["values"]))
    removed = "" if rule["removed"] is None else f" (removed {rule['removed']:,})"
    return f"{subject}: " * bool(subject) + text(rule["reason"]) + removed


def _causes(row: Row) -> str:
    return ", ".join(f"{count:,} {text(cause)}" for cause, count in row["failed"].items())


def _large(count: int) -> str:
    return f"{count:,}" if count < 10**30 else f"{Decimal(count):.3g}"
