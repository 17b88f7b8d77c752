"""What `tunebase sweep` prints: progress on standard error, and the winners on standard output."""

import time
from collections.abc import Callable
from typing import Any, Self

from rich import progress as bars
from rich.console import Console

from tunebase.cli._options import Format
from tunebase.cli._output import Column, milliseconds, note, pairs, print_rows, text
from tunebase.sweep._engine import KeyReport, Row
from tunebase.sweep._messages import Introduction

_REASON_CHARS = 200


class Progress:
    """A bar on a terminal, and everywhere a line for each key and for the first failure of each kind."""

    def __init__(self, introduction: Introduction, record: Callable[[Row], None]) -> None:
        self._introduction = introduction
        self._record = record
        self._explained = {"ok", "out_of_resources"}
        self._key_started = time.monotonic()
        self._keys = [key for key in introduction.plan.keys if key.candidates]
        self._done = 0
        console = Console(stderr=True)
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
            disable=not console.is_terminal,
        )
        total = sum(len(key.candidates) for key in self._keys)
        self._task = self._bar.add_task(text(introduction.kernel), total=total)

    def __enter__(self) -> Self:
        plan = self._introduction.plan
        configs = len({each for key in self._keys for each in key.candidates if plan.can_win(each)})
        ruled_out = len(plan.keys) - len(self._keys)
        note(
            f"{_title(self._introduction)}: {_counted(configs, 'config')}, {_counted(len(self._keys), 'key')}"
            + (f" (the rules leave no config for {ruled_out} more)" if ruled_out else "")
        )
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def row(self, row: Row) -> None:
        self._record(row)
        if row.stage == "screen":
            self._bar.advance(self._task)
        if row.outcome.status not in self._explained:
            self._explained.add(row.outcome.status)
            config = self._introduction.plan.configs[row.outcome.candidate]
            note(f"  first {row.outcome.status}, {pairs(config)}: {_gist(row.outcome.error or '')}")

    def warn(self, message: str) -> None:
        note(f"Warning: {message}")

    def key_done(self, report: KeyReport) -> None:
        now = time.monotonic()
        counts = ", ".join(f"{count} {status}" for status, count in report.statuses().most_common())
        outcome = "could not be swept" if report.error else counts
        note(f"  {pairs(report.plan.key)}: {outcome} ({now - self._key_started:.1f} s)")
        self._key_started = now
        self._done += len(report.plan.candidates)
        self._bar.update(self._task, completed=self._done)


def print_winners(introduction: Introduction, reports: list[KeyReport], output: Format) -> None:
    rows = [_winner(introduction, report) for report in reports if report.winner]
    columns = [
        Column("key", lambda row: pairs(row["key"]), wraps=True),
        Column("config", lambda row: pairs(row["config"]), wraps=True),
        Column("latency_ms", lambda row: milliseconds(row["latency_ms"]), is_numeric=True),
        Column("spread_ms", lambda row: milliseconds(row["spread_ms"]), is_numeric=True),
        Column("samples", lambda row: str(row["samples"]), is_numeric=True),
        Column(
            "vs baseline", lambda row: f"{row['speedup']:.3g}x" if row["speedup"] else "", is_numeric=True
        ),
        Column("checked", lambda row: "yes" if row["checked"] else "no"),
    ]
    if rows or output is not Format.table:
        print_rows(rows, output, columns, title=lambda row: _title(introduction))


def _winner(introduction: Introduction, report: KeyReport) -> dict[str, Any]:
    plan, winner = introduction.plan, report.winner
    assert winner is not None
    baseline = None if plan.baseline is None else report.finals.get(plan.baseline)
    baseline_ms = baseline.latency_ms if baseline else None
    return {
        "kernel": introduction.kernel,
        "device": introduction.run_facts["device"]["name"],
        "key": report.plan.key,
        "config": plan.configs[winner.candidate],
        "latency_ms": winner.latency_ms,
        "spread_ms": winner.spread_ms,
        "samples": winner.samples,
        "checked": winner.checked,
        "baseline_ms": baseline_ms,
        "speedup": baseline_ms / winner.latency_ms if baseline_ms and winner.latency_ms else None,
    }


def _title(introduction: Introduction) -> str:
    return text(f"{introduction.kernel} on {introduction.run_facts['device']['name']}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _gist(error: str) -> str:
    """Triton's compile errors quote source and end in the reason; others begin with it."""
    lines = [line.strip() for line in error.splitlines() if line.strip(" ^")] or [""]
    return text(lines[-1] if "^" in error else lines[0])[:_REASON_CHARS]
