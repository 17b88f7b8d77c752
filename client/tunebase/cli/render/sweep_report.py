"""What `tunebase sweep` prints: progress on standard error, and the winners on standard output."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from rich import progress as bars
from rich.console import Console

from tunebase._display.values import counted, pairs, text
from tunebase.cli.options import Format
from tunebase.cli.render.output import TerminalColumn, latency_column, member_column, note, print_rows
from tunebase.cli.render.sweep_launches import NO_WINNER, print_gains
from tunebase.cli.render.sweep_space import restrictions
from tunebase.cli.render.tables import CONFIG, KEY
from tunebase.sweep.engine.protocols import KeyReport, SweepResult
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener, JobReport
from tunebase.sweep.spec.launches import LaunchFolder
from tunebase.sweep.spec.plan import KeyPlan
from tunebase.sweep.spec.widening import is_own

if TYPE_CHECKING:
    from tunebase.sweep.job.history import PriorResult

_REASON_CHARS = 200


class SweepProgress(JobListener):
    """A bar on a terminal, and everywhere a line for each key and for the first failure of each kind."""

    def __init__(self, options: JobOptions, *, verbose: bool = False) -> None:
        self.reports: list[JobReport] = []
        self._options, self._verbose = options, verbose
        self._explained = {"ok", "out_of_resources"}
        self._key_started = time.monotonic()
        self._skipped: Sequence[PriorResult] = ()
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
        self._task = self._bar.add_task("starting", total=None)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def began(self, report: JobReport) -> None:
        self.reports.append(report)
        plan, shard = report.description.plan, self._options.shard
        keys = [key for key in plan.keys if key.candidates]
        configs = {each for key in keys for each in key.candidates if plan.can_win(each)}
        size, ruled_out = plan.grid.size if plan.grid else len(configs), len(plan.keys) - len(keys)
        spec = self._options.spec
        place = (
            f"launch {keys[0].index + 1} of {len(spec.launches)}" if isinstance(spec, LaunchFolder) else ""
        )
        note(
            f"{_title(_names(report))}: {counted(size, 'config')}, {place or counted(len(keys), 'key')}"
            + (f" (the rules leave no config for {ruled_out} more)" if ruled_out else "")
            + (f", shard {shard}" if shard else "")
        )
        if self._verbose:
            for line in restrictions(plan.search_space):
                note(f"  {line}")

    def compiling(self, launches: int, configs: int) -> None:
        note(f"Compiling {counted(configs, 'config')} for {counted(launches, 'launch')}")
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task("compiling", total=None)

    def key_began(self, key: KeyPlan, expected: int | None) -> None:
        self._key_started, self._skipped = time.monotonic(), ()
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(pairs(key.key), total=expected)

    def result(self, result: SweepResult) -> None:
        outcome = result.outcome
        if result.stage != "final":
            self._bar.advance(self._task)
        if outcome.status not in self._explained:
            self._explained.add(outcome.status)
            note(f"  first {outcome.status}, {pairs(result.config)}: {_gist(outcome.error or '')}")

    def skipped(self, known: Sequence["PriorResult"]) -> None:
        self._skipped = known
        for each in known if self._verbose else ():
            if each.status != "ok":
                note(f"  skipped, known as {text(each.status)}: {pairs(each.config)}")

    def key_done(self, report: KeyReport) -> None:
        parts = [f"{count} {status}" for status, count in report.statuses().most_common()]
        parts += [f"{len(self._skipped)} known already"] if self._skipped else []
        outcome = "could not be swept" if report.error else ", ".join(parts) or "nothing to time"
        if report.error and self.reports[-1].description.launch:
            outcome += f": {_gist(report.error)}"
        note(f"  {pairs(report.plan.key)}: {outcome} ({time.monotonic() - self._key_started:.1f} s)")

    def tell(self, message: str) -> None:
        note(message)

    def warn(self, message: str) -> None:
        note(f"Warning: {message}")


def print_winners(reports: Sequence[JobReport], output: Format) -> None:
    rows = [_winner(job, report) for job in reports for report in job.keys if report.winner]
    if output is Format.table:  # Programs that read JSON or CSV count on a config in every row.
        rows += _without_a_winner(reports, rows)
    columns = [
        KEY,
        replace(CONFIG, cell=lambda row: NO_WINNER if row["config"] is None else CONFIG.cell(row)),
        latency_column("latency_ms", "latency"),
        latency_column("spread_ms", "spread"),
        member_column("samples", is_numeric=True),
        TerminalColumn(
            "speed-up", lambda row: f"{row['speedup']:.3g}x" if row["speedup"] else "", is_numeric=True
        ),
        TerminalColumn("checked", lambda row: {True: "yes", False: "no", None: ""}[row["checked"]]),
        TerminalColumn("caveat", lambda row: text(row["caveat"]), wraps=True),
    ]
    if rows and output is Format.table and reports[0].description.launch:
        print_gains(rows, reports)
    elif rows or output is not Format.table:
        print_rows(rows, output, columns, title=_title)


def _winner(job: JobReport, report: KeyReport) -> dict[str, Any]:
    winner, baseline_ms, missing = report.winner, report.baseline_ms, report.missing
    assert winner is not None
    return (
        _names(job)
        | {
            "key": report.plan.key,
            "config": report.configs[winner.candidate],
            "latency_ms": winner.latency_ms,
            "spread_ms": winner.spread_ms,
            "samples": winner.samples,
            "checked": winner.checked,
            "baseline_ms": baseline_ms,
            "speedup": baseline_ms / winner.latency_ms if baseline_ms and winner.latency_ms else None,
            "missing_configs": None if missing is None else missing.count,
            "missing_shards": None if missing is None else missing.shards,
            "caveat": f"unconfirmed: nobody timed {missing}" if missing else None,
        }
        | _of_launch(job, report.configs[winner.candidate])
    )


def _without_a_winner(reports: Sequence[JobReport], winners: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each key that no shard has a winner of."""

    def place(row: Mapping[str, Any]) -> tuple[object, ...]:
        return _title(row), row.get("folder"), pairs(row["key"])

    rows = [
        _names(job)
        | dict.fromkeys(("config", "latency_ms", "speedup", "checked"))
        | {"key": report.plan.key, "caveat": _why_no_winner(report)}
        | ({"folder": job.description.launch.path.name} if job.description.launch else {})
        for job in reports
        for report in job.keys
        if not report.winner
    ]
    won = set(map(place, winners))
    return [row for row in rows if place(row) not in won]


def _why_no_winner(report: KeyReport) -> str:
    if report.error:
        return f"could not be swept: {_gist(report.error)}"
    failed = {n: each for n, each in (report.screened | report.finals).items() if each.status != "ok"}
    statuses = Counter((report.known_failures | {n: each.status for n, each in failed.items()}).values())
    if not statuses:
        return "no config that may win was timed"
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    if not failed:
        return f"{counts} in earlier sweeps"
    commonest = max(failed.values(), key=lambda each: statuses[each.status])
    return f"{counts}: {_gist(commonest.error)}" if commonest.error else counts


def _of_launch(job: JobReport, config: dict[str, Any]) -> dict[str, Any]:
    if (launch := job.description.launch) is None:
        return {}
    return {
        "kernel_hash": launch.kernel_hash,
        "specialization": launch.specialization,
        "baseline": launch.choice,
        "own": is_own(launch, config),
        "folder": launch.path.name,
    }


def _names(job: JobReport) -> dict[str, Any]:
    return {"kernel": job.description.kernel, "device": job.description.run_facts["device"]["name"]}


def _title(row: Mapping[str, Any]) -> str:
    return text(f"{row['kernel']} on {row['device']}")


def _gist(error: str) -> str:
    """Triton's compile errors quote source and end in the reason; others begin with it."""
    lines = [line.strip() for line in error.splitlines() if line.strip(" ^")] or [""]
    return text(lines[-1] if "^" in error else lines[0])[:_REASON_CHARS]
