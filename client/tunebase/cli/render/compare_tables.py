"""The columns of `tunebase compare`. JSON and CSV have every member."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tunebase._display.shapes import shape_of
from tunebase._display.values import milliseconds, pairs, text
from tunebase.cli.options import Format
from tunebase.cli.render.output import Row, TerminalColumn, member_column, page_width, print_rows

_LONGEST_REPEATED = 40


def _number(name: str, heading: str, form: str = "{:,.0f}") -> TerminalColumn:
    return TerminalColumn(
        heading, lambda row: "" if row[name] is None else form.format(row[name]), is_numeric=True
    )


def _ms(name: str, heading: str) -> TerminalColumn:
    return TerminalColumn(
        heading, lambda row: milliseconds(row[name]) if row[name] != 0 else "0", is_numeric=True
    )


def _excess(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio - 1:+z.1%}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}x"


def _range(heading: str, low: str, high: str, spell: Callable[[float], str]) -> TerminalColumn:
    return TerminalColumn(
        heading, lambda r: "" if r[low] == r[high] else f"{spell(r[low])} to {spell(r[high])}", True
    )


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"


def _to_within(percent: int) -> TerminalColumn:
    def cell(row: Row) -> str:
        configs, seconds = row[f"configs_to_{percent}pct"], row[f"seconds_to_{percent}pct"]
        if configs is None:
            return "never" if (row["slowdown"] or float("inf")) > 1 + percent / 100 else ""
        return f"#{configs:,.0f}" + ("" if seconds is None else f" at {_duration(seconds)}")

    return TerminalColumn(f"to {percent}%", cell, is_numeric=True)


def _runs_within(percent: int) -> TerminalColumn:
    return TerminalColumn(
        f"in {percent}%", lambda row: f"{row[f'runs_within_{percent}pct']}/{row['runs']}", True
    )


def _short_key(row: Row) -> str:
    """The key without Inductor's long `sizes` member, where M, N and K say the same."""
    key = row["key"]
    return pairs({name: key[name] for name in key if name != "sizes" or "M" not in key})


def _problem_title(row: Row) -> str:
    revision = f" @{text(row['kernel_hash'])[:8]}" if row["kernel_hash"] else ""
    problem = f"{text(row['kernel'])}{revision} {_short_key(row)}".rstrip()
    return (
        f"{problem} on {text(row['environment'])}: best known {milliseconds(row['best_known_ms']) or '?'} ms"
    )


def _sides_title(row: Row) -> str:
    method = "  [timed by different methods]" if row["timing_differs"] else ""
    return f"{text(row['old_environment'])}  ->  {text(row['new_environment']) or 'not measured'}{method}"


def _changed_kernel(row: Row) -> str:
    is_edited = row["new_environment"] and row["old_kernel_hash"] != row["new_kernel_hash"]
    return text(row["kernel"]) + (" (other source)" if is_edited else "")


def revisions(row: Row) -> str:
    """The old and the new revision, or just one if they are equal. Digests are shortened."""
    hashes = dict.fromkeys(filter(None, (row["old_kernel_hash"], row["new_kernel_hash"])))
    return " -> ".join(text(each[:8] if re.fullmatch("[0-9a-f]{16,}", each) else each) for each in hashes)


def _old_winner(row: Row) -> str:
    if row["old_winner_status"] != "ok":
        return text(row["old_winner_status"])
    if row["old_winner_cost"] == 1:
        return "still best"
    return f"{milliseconds(row['old_winner_ms'])} ms, {_excess(row['old_winner_cost'])}"


class _ComparisonLayout(NamedTuple):
    member: str
    title: Callable[[Row], str]
    columns: Sequence[TerminalColumn]
    if_empty: str = "No results found."


_ALGORITHM = TerminalColumn(
    "algorithm", lambda row: text(row["algorithm"] or f"({row['tuner'] or 'unknown'})")
)
_OVER_BEST = TerminalColumn("over best", lambda row: _excess(row["slowdown"]), is_numeric=True)
_EFFORT = (
    _number("configs", "configs"),
    TerminalColumn("time", lambda row: _duration(row["seconds"]), is_numeric=True),
    _number("compile_share", "compile", "{:.0%}"),
)
_KEY = TerminalColumn("key", _short_key, wraps=True)
_SPEEDUP = _number("speedup", "speed-up", "{:.2f}x")
_NO_RIVALS = "No problem has timings of two backends."
_NO_OLD_WINNER = "The old side has no timed winner."
_CHANGE = (
    *(_KEY, _ms("old_ms", "old ms"), _ms("new_ms", "new ms")),
    TerminalColumn("change", lambda row: _excess(row["slowdown"]), is_numeric=True),
    *(member_column("verdict"), TerminalColumn("old winner there", _old_winner), member_column("advice")),
)

_TABLES = {
    "runs": _ComparisonLayout(
        "items",
        _problem_title,
        (
            TerminalColumn("run", lambda row: row["run_id"][:8]),
            *(_ALGORITHM, member_column("shard"), member_column("host"), _ms("best_ms", "ms"), _OVER_BEST),
            *(_to_within(5), _to_within(1), *_EFFORT),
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
            *(member_column("kernel", "op"), member_column("backend"), member_column("rival", "against")),
            *(_number(name, name) for name in ("problems", "faster", "same", "slower")),
            *(_SPEEDUP, _range("range", "least_speedup", "most_speedup", _times)),
        ),
        _NO_RIVALS,
    ),
    "duels": _ComparisonLayout(
        "items",
        lambda row: text(f"{row['kernel']} on {row['environment']}: {row['backend']} against {row['rival']}"),
        (_ms("latency_ms", "ms"), _ms("rival_ms", "rival ms"), _SPEEDUP, member_column("verdict"), _KEY),
        _NO_RIVALS,
    ),
    "models": _ComparisonLayout(
        "items",
        lambda row: text(f"{row['model'] or 'No model named'}, on {row['environment']}"),
        (
            *(member_column("kernel"), _number("problems", "problems"), member_column("against")),
            *(_ms("untuned_ms", "untuned ms"), _ms("tuned_ms", "tuned ms"), _ms("saved_ms", "saved ms")),
            *(_SPEEDUP, _number("most_speedup", "at most", "{:.2f}x")),
        ),
    ),
    "environments": _ComparisonLayout(
        "items", _sides_title, (TerminalColumn("kernel", _changed_kernel), *_CHANGE), _NO_OLD_WINNER
    ),
    "revisions": _ComparisonLayout(
        "items",
        lambda row: text(row["old_environment"]),
        (member_column("kernel"), TerminalColumn("revision", revisions), *_CHANGE),
        _NO_OLD_WINNER,
    ),
    "hosts": _ComparisonLayout(
        "items",
        lambda row: text(row["device"] or "unknown device"),
        (
            *(member_column("host"), member_column("uuid", "GPU"), member_column("verdict")),
            TerminalColumn("over peers", lambda row: _excess(row["slowdown"]), is_numeric=True),
            _range("middle half", "low_quartile", "high_quartile", _excess),
            *(_number(name, name) for name in ("configs", "problems", "peers")),
            TerminalColumn(
                "timed (UTC)", lambda row: (row.get("last_timed_at") or "")[:16].replace("T", " ")
            ),
        ),
        "No run names its host or GPU.",
    ),
}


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
        if len(said := pairs(shared)) <= _LONGEST_REPEATED:
            shortened.append(row)
            continue
        lines = textwrap.wrap(
            f"all keys of {text(row['kernel'])}: {said}",
            page_width() - 2,
            break_long_words=False,
            break_on_hyphens=False,
        )
        own = {name: value for name, value in row["key"].items() if name not in shared}
        shortened.append({**row, "key": own, "shared": "".join(f"\n  {line}" for line in lines)})
    return shortened
