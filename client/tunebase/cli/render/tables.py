"""The columns of `tunebase results`, `runs`, `rulings` and `exclusions`. JSON and CSV have every member."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from tunebase._display.labels import without_hashes
from tunebase._display.specializations import told_apart
from tunebase._display.values import count, counted, pairs, text
from tunebase._model.identity import device_identity
from tunebase._model.records import FILE_FACT
from tunebase.cli.options import Format
from tunebase.cli.render.output import Row, TerminalColumn, latency_column, member_column, print_rows

_ERROR_CHARS = 100
# A longer key is printed once, above its rows.
LONGEST_REPEATED = 40


def _environment(row: Row) -> str:
    device, label = row.get("device") or "unknown device", row.get("environment") or ""
    if device_identity(device) in device_identity(label):
        return text(label)
    return text(f"{device}, {label}" if label else device)


def kernel_title(row: Row) -> str:
    revision = f" @{text(row['kernel_hash'])[:8]}" if row.get("kernel_hash") else ""
    return f"{text(row['kernel'])}{revision} on {_environment(row)}"


def _error_summary(row: Row) -> str:
    """The last line, which is where compilers and tracebacks say why."""
    last = text((row.get("error") or "").strip().rpartition("\n")[2])
    return last if len(last) <= _ERROR_CHARS else f"{last[:_ERROR_CHARS]}..."


def _time(name: str, heading: str, form: str = "%Y-%m-%d %H:%M") -> TerminalColumn:
    def cell(row: Row) -> str:
        return datetime.fromisoformat(row[name]).strftime(form) if row.get(name) else ""

    return TerminalColumn(f"{heading} (UTC)", cell)


def _kernels(row: Row) -> str:
    return KERNEL.cell(row) if row.get("kernel") else counted(row.get("kernels", 0), "kernel")


def _failed(run: Row) -> str:
    is_silent = (run.get("facts") or {}).get("reports_failures") is False
    return "not reported" if is_silent and not run["failed"] else count(run["failed"])


KEY = TerminalColumn("key", lambda row: pairs(row["key"]), wraps=True)
SPECIALIZATION = member_column("told_apart", "specialisation", wraps=True)
CONFIG = TerminalColumn("config", lambda row: pairs(row["config"]), wraps=True)
HASH = TerminalColumn("hash", lambda row: text(row.get("config_hash"))[:8])
LATENCY = latency_column("latency_ms", "latency")
KERNEL = TerminalColumn("kernel", lambda row: without_hashes(text(row["kernel"])), wraps=True)


def _ruling(row: Row) -> str:
    if row.get("all_shapes"):
        return "ban on all shapes" + (f" of {text(row['device'])}" if row["device"] else "")
    return text(row["ruling"]) + (f", overridden: {row['overridden_by']}" if row.get("overridden_by") else "")


_RULINGS = (
    TerminalColumn("ruling", _ruling, wraps=True),
    HASH,
    CONFIG,
    KEY,
    SPECIALIZATION,
    member_column("reason", wraps=True),
    member_column("token_name", "token", wraps=True),
)
_EXCLUSIONS = (
    member_column("host", wraps=True),
    member_column("run_id", "run"),
    _time("since", "since", "%Y-%m-%d %H:%M:%S"),
    _time("before", "before", "%Y-%m-%d %H:%M:%S"),
    TerminalColumn("except runs", lambda row: " ".join(each[:8] for each in row["except_runs"]), wraps=True),
    member_column("reason", wraps=True),
    replace(_time("made_at", "made"), wraps=True),
    member_column("token_name", "token"),
)


def _long_key(row: Row) -> str:
    return key if len(key := KEY.cell(row)) > LONGEST_REPEATED else ""


def _results_title(row: Row) -> str:
    return kernel_title(row) + (f"\n  key: {key}" if (key := _long_key(row)) else "")


_RESULTS = (
    LATENCY,
    TerminalColumn("status", lambda row: text(row["status"]) + ", excluded" * bool(row.get("excluded"))),
    member_column("stage"),
    HASH,
    CONFIG,
    TerminalColumn("key", lambda row: "" if _long_key(row) else KEY.cell(row), wraps=True),
    SPECIALIZATION,
    TerminalColumn("error", _error_summary, wraps=True),
)
_RUNS = (
    TerminalColumn("run", lambda row: row["run_id"][:8]),
    _time("started_at", "started"),
    TerminalColumn("results", lambda row: count(row["results"]), is_numeric=True),
    TerminalColumn("failed", _failed, is_numeric=True),
    TerminalColumn("excluded", lambda row: count(row.get("excluded_results") or None), is_numeric=True),
    *(member_column(name, wraps=True) for name in ("host", "tuner", "model")),
    TerminalColumn("kernel", _kernels, wraps=True),
    TerminalColumn("file", lambda row: text((row.get("facts") or {}).get(FILE_FACT)), wraps=True),
)


def with_specializations(rows: Iterable[Row], output: Format) -> Iterable[Row]:
    """For a table, add the cells of the `SPECIALIZATION` column to the rows."""
    if output is not Format.table:
        return rows
    rows = list(rows)
    return [{**row, "told_apart": cell} for row, cell in zip(rows, told_apart(rows), strict=True)]


def print_results(rows: Iterable[Row], output: Format) -> None:
    rows = with_specializations(rows, output)
    print_rows(rows, output, _RESULTS, title=_results_title, if_empty="No results found.")


def print_runs(rows: Iterable[Row], output: Format) -> None:
    print_rows(rows, output, _RUNS, title=_environment, if_empty="No runs found.")


def print_exclusions(rows: Iterable[Row], output: Format) -> None:
    print_rows(rows, output, _EXCLUSIONS, if_empty="No exclusions found.")


def print_rulings(rows: Iterable[Row], output: Format) -> None:
    rows = with_specializations(rows, output)
    print_rows(rows, output, _RULINGS, title=kernel_title, if_empty="No rulings found.")
