"""The table of winners. Values that all rows of a kernel share are printed once, above them."""

from collections.abc import Iterable, Sequence
from typing import Any

from tunebase._display.values import counted, pairs, text
from tunebase._model.identity import canonical_json
from tunebase.cli.options import Format
from tunebase.cli.render.output import (
    Row,
    TerminalColumn,
    page_width,
    print_rows,
    print_wrapped,
    table_lines,
    titled_groups,
)
from tunebase.cli.render.tables import HASH, LATENCY, SPECIALIZATION, kernel_title, with_specializations


def print_best(rows: Iterable[Row], output: Format, *, with_ties: bool = False) -> None:
    if output is not Format.table:
        print_rows(rows, output, ())
        return
    ordered = sorted(rows, key=lambda row: (kernel_title(row), _natural_order(row)))
    for winners in titled_groups(ordered, kernel_title, "No winners found."):
        _print_group(list(with_specializations(winners, output)), with_ties)


def _print_group(winners: Sequence[Row], with_ties: bool) -> None:
    rows = [row for winner in winners for row in (winner, *(_ties(winner) if with_ties else ()))]
    keys = _print_shared("key", winners, is_one_problem=len(winners) == 1)
    configs = _print_shared("config", rows, is_one_problem=len(rows) == 1)
    facts = [column for column in _FACTS if any(map(column.cell, rows))]
    alike = [c for c in (_EVIDENCE, _STATE) if len(winners) > 1 and len(set(map(c.cell, winners))) == 1]
    if said := "; ".join(filter(None, (column.cell(winners[0]) for column in alike))):
        print_wrapped(said, label="  all winners: ")
    facts = [column for column in facts if column not in alike]
    by_member = [*_members("key", keys, rows), *facts, *_members("config", configs, rows)]
    lines = table_lines(rows, by_member)
    if max(map(len, lines)) <= page_width():
        print(*lines, sep="\n")
        return
    for row in rows:
        figures = "  ".join(_phrase(column, row) for column in facts if column.cell(row))
        if "tied_with" in row:
            mine, winners_config = row["config"], row["tied_with"]["config"]
            differences = {n: mine.get(n) for n in configs if mine.get(n) != winners_config.get(n)}
            print_wrapped(f"{figures}  with {pairs(differences)}", label="    tie     ")
            continue
        print()
        print_wrapped(figures, label="  ")
        for part, names in ("key", keys), ("config", configs):
            if members := {name: row[part][name] for name in names if name in row[part]}:
                print_wrapped(pairs(members), label=f"    {part:<8}")


def _ties(winner: Row) -> list[Row]:
    return [{**tie, "key": {}, "tied_with": winner} for tie in winner.get("ties") or ()]


def _print_shared(part: str, rows: Sequence[Row], *, is_one_problem: bool) -> list[str]:
    """Print the members of keys or configs that all rows have alike, and return the names of the others."""
    names = list(dict.fromkeys(name for row in rows for name in row[part]))
    varied = [name for name in names if len({canonical_json(row[part].get(name)) for row in rows}) > 1]
    if shared := {name: rows[0][part].get(name) for name in names if name not in varied}:
        label = f"{part}:" if is_one_problem else f"all {part}s:"
        print_wrapped(pairs(shared), label=f"  {label:<12} ")
    return varied


def _members(part: str, names: Sequence[str], rows: Sequence[Row]) -> list[TerminalColumn]:
    def column(name: str) -> TerminalColumn:
        is_numeric = all(type(row[part].get(name, 0)) in (int, float) for row in rows)
        return TerminalColumn(text(name), lambda row: text(row[part].get(name)), is_numeric)

    return list(map(column, names))


def _phrase(column: TerminalColumn, row: Row) -> str:
    cell = column.cell(row)
    return (
        cell if column in (LATENCY, _EVIDENCE, _STATE) or "tied_with" in row else f"{column.heading} {cell}"
    )


def _spread(row: Row) -> str:
    spread_ms, latency_ms = row.get("spread_ms"), row["latency_ms"]
    return f"{spread_ms / latency_ms:.1%}" if spread_ms is not None and latency_ms else ""


def _tie(row: Row) -> str:
    if "tied_with" not in row:
        return text(len(row.get("ties") or ()) or None)
    winner_ms = row["tied_with"]["latency_ms"]
    return f"{row['latency_ms'] / winner_ms - 1:+.1%}" if winner_ms else "tie"


def _evidence(row: Row) -> str:
    nouns = ("sample", "run", "host")
    return ", ".join(counted(row[f"{noun}s"], noun) for noun in nouns if row.get(f"{noun}s"))


def _state(row: Row) -> str:
    if "tied_with" in row:
        return ""
    if row.get("pinned"):
        return "pinned"
    if row.get("overridden_pin"):
        return f"pin {row['overridden_pin'][:8]} is barred"
    return "confirmed" if row.get("confirmed") else "untimed" if row["latency_ms"] is None else "unconfirmed"


def _natural_order(row: Row) -> list[tuple[str, bool, Any]]:
    """Sort keys by their members, with numbers in numeric order."""
    specialization = row.get("specialization") or {}
    return [
        (name, False, value) if isinstance(value, int | float) else (name, True, text(value))
        for name, value in [*row["key"].items(), *sorted(specialization.items(), key=_is_a_shape)]
    ]


def _is_a_shape(member: tuple[str, Any]) -> bool:
    return isinstance(member[1], list)


_EVIDENCE = TerminalColumn("evidence", _evidence)
_STATE = TerminalColumn("state", _state)
_FACTS = (
    SPECIALIZATION,
    LATENCY,
    TerminalColumn("spread", _spread, is_numeric=True),
    TerminalColumn(
        "speed-up", lambda row: f"{row['speedup']:.2f}x" if row.get("speedup") else "", is_numeric=True
    ),
    TerminalColumn("ties", _tie, is_numeric=True),
    _EVIDENCE,
    _STATE,
    HASH,
)
