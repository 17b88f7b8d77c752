"""The columns of `tunebase compare`. JSON and CSV have every member."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import geometric_mean
from typing import NamedTuple

from tunebase._display.shapes import shape_of
from tunebase._display.values import counted, duration, latency, pairs, text
from tunebase.cli.options import Format
from tunebase.cli.render.output import (
    Row,
    TerminalColumn,
    latency_column,
    member_column,
    print_rows,
    print_wrapped,
)
from tunebase.cli.render.tables import KERNEL, LONGEST_REPEATED, kernel_title


def _number(name: str, heading: str, form: str = "{:,.0f}") -> TerminalColumn:
    return TerminalColumn(
        heading, lambda row: "" if row[name] is None else form.format(row[name]), is_numeric=True
    )


def _excess(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio - 1:+z.1%}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}x"


def _range(heading: str, low: str, high: str, spell: Callable[[float], str]) -> TerminalColumn:
    """Ends that are spelt alike are printed once."""

    def cell(row: Row) -> str:
        if row.get("against_own_best"):
            return ""
        return " to ".join(dict.fromkeys(spell(row[end]) for end in (low, high) if row[end] is not None))

    return TerminalColumn(heading, cell, is_numeric=True, wraps=True)


def _over_best(row: Row) -> str:
    if not row.get("against_own_best") or not row["slowdown"]:
        return _excess(row["slowdown"])
    return "own best" if row["slowdown"] == 1 else f"{_excess(row['slowdown'])} of own"


def _to_within(percent: int) -> TerminalColumn:
    def cell(row: Row) -> str:
        configs, seconds = row[f"configs_to_{percent}pct"], row[f"seconds_to_{percent}pct"]
        if configs is None:
            return "never" if (row["slowdown"] or float("inf")) > 1 + percent / 100 else ""
        return f"#{configs:,.0f}" + ("" if seconds is None else f" at {duration(seconds)}")

    return TerminalColumn(f"reached {percent}%", cell, is_numeric=True)


def _runs_within(percent: int) -> TerminalColumn:
    return TerminalColumn(
        f"within {percent}%", lambda row: f"{row[f'runs_within_{percent}pct']}/{row['runs']}", True
    )


def _short_key(row: Row) -> str:
    """The key without Inductor's long `sizes` member, where M, N and K say the same."""
    key = row["key"]
    return pairs({name: key[name] for name in key if name != "sizes" or "M" not in key})


def _problem_title(row: Row) -> str:
    key = f"\n  key: {_short_key(row)}" if row["key"] else ""
    title = kernel_title({**row, "device": row["environment"]})
    best = f"best in {text(row['file'] or 'its run')} alone" if row.get("against_own_best") else "best known"
    return f"{title}{key}\n  {best}: {latency(row['best_known_ms']) or 'none'}"


def _sides_title(row: Row) -> str:
    method = " [timed by different methods]" if row["timing_differs"] else ""
    return (
        f"old: {text(row['old_environment'])}\nnew: {text(row['new_environment']) or 'not measured'}{method}"
    )


def _changed_kernel(row: Row) -> str:
    is_edited = row["new_environment"] and row["old_kernel_hash"] != row["new_kernel_hash"]
    return KERNEL.cell(row) + (" (other source)" if is_edited else "")


def revisions(row: Row) -> str:
    """The old and the new revision, or just one if they are equal. Digests are shortened."""
    hashes = dict.fromkeys(filter(None, (row["old_kernel_hash"], row["new_kernel_hash"])))
    return " -> ".join(text(each[:8] if re.fullmatch("[0-9a-f]{16,}", each) else each) for each in hashes)


def _old_winner(row: Row) -> str:
    if row["old_winner_status"] != "ok":
        return text(row["old_winner_status"])
    if row["old_winner_cost"] == 1:
        return "still best"
    return f"{latency(row['old_winner_ms'])}, {_excess(row['old_winner_cost'])}"


class _ComparisonLayout(NamedTuple):
    member: str
    title: Callable[[Row], str]
    columns: Sequence[TerminalColumn]
    if_empty: str = "No results found."


_ALGORITHM = TerminalColumn(
    "algorithm", lambda row: text(row["algorithm"] or f"({row['tuner'] or 'unknown'})"), wraps=True
)
_OVER_BEST = TerminalColumn("over best", _over_best, is_numeric=True)
_EFFORT = (
    _number("configs", "configs"),
    TerminalColumn("time", lambda row: duration(row["seconds"]), is_numeric=True),
    replace(_number("compile_share", "compile share", "{:.0%}"), wraps=True),
)
_KEY = TerminalColumn("key", _short_key, wraps=True)
_SPEEDUP = _number("speedup", "speed-up", "{:.2f}x")
_NO_RIVALS = "No problem has timings of two backends."
_NO_OLD_WINNER = "The old side has no timed winner."
_CHANGE = (
    _KEY,
    TerminalColumn("old winner on new side", _old_winner, is_numeric=True),
    member_column("advice"),
    *(latency_column("old_ms", "old best"), latency_column("new_ms", "new best")),
    TerminalColumn("change", lambda row: _excess(row["slowdown"]), is_numeric=True),
    member_column("verdict"),
)

_TABLES = {
    "runs": _ComparisonLayout(
        "items",
        _problem_title,
        (
            TerminalColumn("run", lambda row: row["run_id"][:8]),
            *(_ALGORITHM, member_column("shard"), latency_column("best_ms", "best"), _OVER_BEST),
            *(_to_within(5), _to_within(1), *_EFFORT, member_column("source", "from", wraps=True)),
        ),
    ),
    "algorithms": _ComparisonLayout(
        "algorithms",
        _problem_title,
        (
            *(_ALGORITHM, _OVER_BEST, _range("range", "least_slowdown", "most_slowdown", _excess)),
            *(_runs_within(5), _to_within(5), _runs_within(1), _to_within(1), *_EFFORT),
        ),
    ),
    "ops": _ComparisonLayout(
        "ops",
        lambda row: text(row["environment"]),
        (
            member_column("kernel", "op", wraps=True),
            member_column("backend"),
            member_column("rival", "against"),
            *(_number(name, name) for name in ("problems", "faster", "same", "slower")),
            *(_SPEEDUP, _range("range", "least_speedup", "most_speedup", _times)),
        ),
        _NO_RIVALS,
    ),
    "duels": _ComparisonLayout(
        "items",
        lambda row: text(f"{row['backend']} against {row['rival']}: {row['kernel']} on {row['environment']}"),
        (
            latency_column("latency_ms", "latency"),
            latency_column("rival_ms", "rival"),
            _SPEEDUP,
            member_column("verdict"),
            _KEY,
        ),
        _NO_RIVALS,
    ),
    "models": _ComparisonLayout(
        "items",
        lambda row: text(f"{row['model'] or 'No model named'}, on {row['environment']}"),
        (
            KERNEL,
            _number("problems", "problems"),
            member_column("against", "untuned config", wraps=True),
            latency_column("untuned_ms", "untuned"),
            latency_column("tuned_ms", "tuned"),
            latency_column("saved_ms", "saved"),
            *(_SPEEDUP, _number("most_speedup", "best speed-up", "{:.2f}x")),
        ),
    ),
    "environments": _ComparisonLayout(
        "items",
        _sides_title,
        (TerminalColumn("kernel", _changed_kernel, wraps=True), *_CHANGE),
        _NO_OLD_WINNER,
    ),
    "revisions": _ComparisonLayout(
        "items",
        lambda row: text(row["old_environment"]),
        (KERNEL, TerminalColumn("revision", revisions, wraps=True), *_CHANGE),
        _NO_OLD_WINNER,
    ),
    "hosts": _ComparisonLayout(
        "items",
        lambda row: text(row["device"] or "unknown device"),
        (
            member_column("host", wraps=True),
            member_column("uuid", "GPU", wraps=True),
            member_column("verdict"),
            TerminalColumn("over peers", lambda row: _excess(row["slowdown"]), is_numeric=True),
            _range("middle half", "low_quartile", "high_quartile", _excess),
            *(_number(name, name) for name in ("configs", "problems", "peers")),
            TerminalColumn(
                "timed (UTC)", lambda row: (row.get("last_timed_at") or "")[:16].replace("T", " "), wraps=True
            ),
        ),
        "No run names its host or GPU.",
    ),
}


def print_cost_of_old_winners(items: Sequence[Row], old: str, new: str) -> None:
    """What it costs to go on with the old side's winners, and what is lost even with the new side's own."""

    def overall(ratios: list[float]) -> str:
        covered = f"geometric mean of {len(ratios):,} of {counted(len(items), 'problem')}"
        return f"{_excess(geometric_mean(ratios))} ({covered}; worst {_excess(max(ratios))})."

    if costs := [item["old_winner_cost"] for item in items if item["old_winner_cost"]]:
        lines = [f"Keeping the winners of {old} on {new} costs {overall(costs)}"]
    else:
        lines = [f"No winner of {old} has a timing on {new}, so the cost of keeping them is unknown."]
    if failing := sum(item["old_winner_status"] not in ("ok", "untimed", "untried") for item in items):
        lines.append(f"On {counted(failing, 'problem')} the old winner fails or is banned there.")
    if changes := [item["slowdown"] for item in items if item["slowdown"]]:
        lines.append(f"With each side's own winners, the latency changes by {overall(changes)}")
    for line in lines:
        print_wrapped(text(line))
    print()


def print_comparison(name: str, answer: Row, output: Format) -> None:
    table = _TABLES[name]
    rows = answer[table.member]
    if name == "duels":
        rows = sorted(rows, key=lambda row: (table.title(row), -row["speedup"]))
    if output is Format.table:
        rows = [{**row, "key": shape_of(row.get("key", {}), row.get("specialization"))} for row in rows]
    if output is Format.table and _KEY in table.columns:
        rows = _with_short_keys(rows, table.title)
    print_rows(
        rows,
        output,
        table.columns,
        title=lambda row: table.title(row) + row.get("shared", ""),
        if_empty=table.if_empty,
    )


def _with_short_keys(rows: Sequence[Row], title: Callable[[Row], str]) -> list[Row]:
    """Move the members that all keys of a kernel share, if they are long, into a line of the title."""
    keys: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        keys[title(row), row["kernel"]].append(row["key"])
    common = {
        group: {n: v for n, v in first.items() if all(n in key and text(key[n]) == text(v) for key in others)}
        for group, (first, *others) in keys.items()
        if others
    }
    shortened: list[Row] = []
    for row in rows:
        shared = common.get((title(row), row["kernel"]), {})
        if len(said := pairs(shared)) <= LONGEST_REPEATED:
            shortened.append(row)
            continue
        own = {name: value for name, value in row["key"].items() if name not in shared}
        shortened.append({**row, "key": own, "shared": f"\n  all keys of {text(row['kernel'])}: {said}"})
    return shortened
