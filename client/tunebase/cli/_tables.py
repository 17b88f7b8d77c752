"""What the tables of winners, results and runs show. JSON and CSV have every member."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from tunebase._identity import device_identity
from tunebase.cli._options import Format
from tunebase.cli._output import Column, Row, milliseconds, pairs, print_rows, text

_ERROR_CHARS = 100


def _member(
    name: str, heading: str | None = None, *, is_numeric: bool = False, wraps: bool = False
) -> Column:
    return Column(heading or name, lambda row: text(row.get(name)), is_numeric, wraps)


def _environment(row: Row) -> str:
    device, label = row.get("device") or "unknown device", row.get("environment") or ""
    if device_identity(device) in device_identity(label):
        return text(label)
    return text(f"{device}, {label}" if label else device)


def _kernel_title(row: Row) -> str:
    revision = f" @{text(row['kernel_hash'])[:8]}" if row.get("kernel_hash") else ""
    return f"{text(row['kernel'])}{revision} on {_environment(row)}"


def _spread(row: Row) -> str:
    spread_ms, latency_ms = row.get("spread_ms"), row["latency_ms"]
    return f"{spread_ms / latency_ms:.1%}" if spread_ms is not None and latency_ms else ""


def _evidence(row: Row) -> str:
    counts = ((row.get(name), name) for name in ("samples", "runs", "hosts"))
    return ", ".join(f"{count:,} {name[:-1] if count == 1 else name}" for count, name in counts if count)


def _state(row: Row) -> str:
    if row.get("pinned"):
        return "pinned"
    return "confirmed" if row.get("confirmed") else "untimed" if row["latency_ms"] is None else "unconfirmed"


def _error_summary(row: Row) -> str:
    """The last line, which is where compilers and tracebacks say why."""
    last = text((row.get("error") or "").strip().rpartition("\n")[2])
    return last if len(last) <= _ERROR_CHARS else f"{last[:_ERROR_CHARS]}..."


def _start(row: Row) -> str:
    moment = row.get("started_at")
    return f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M}" if moment else ""


def _natural_order(row: Row) -> list[tuple[str, bool, Any]]:
    """Keys by their members, with 512 before 1024."""
    return [
        (name, False, value) if isinstance(value, int | float) else (name, True, text(value))
        for name, value in row["key"].items()
    ]


_KEY = Column("key", lambda row: pairs(row["key"]), wraps=True)
_CONFIG = Column("config", lambda row: pairs(row["config"]), wraps=True)
_HASH = Column("hash", lambda row: text(row.get("config_hash"))[:8])
_LATENCY = Column("ms", lambda row: milliseconds(row.get("latency_ms")), is_numeric=True)

_BEST = (
    _KEY,
    _LATENCY,
    Column("spread", _spread, is_numeric=True),
    Column("speed-up", lambda row: f"{row['speedup']:.2f}x" if row.get("speedup") else "", is_numeric=True),
    Column("ties", lambda row: text(len(row.get("ties") or ()) or None), is_numeric=True),
    Column("evidence", _evidence, wraps=True),
    Column("state", _state),
    _HASH,
    _CONFIG,
)
_RULINGS = (_KEY, _member("ruling"), _HASH, _CONFIG, _member("reason", wraps=True))
_RESULTS = (
    _KEY,
    _HASH,
    _CONFIG,
    _LATENCY,
    _member("status"),
    _member("stage"),
    Column("error", _error_summary, wraps=True),
)
_RUNS = (
    _member("run_id", "run"),
    Column("started (UTC)", _start, wraps=True),
    _member("host"),
    _member("tuner"),
    _member("model"),
    Column("kernel", lambda row: text(row.get("kernel") or f"{row.get('kernels', 0)} kernels")),
    _member("results", is_numeric=True),
    _member("failed", is_numeric=True),
)


def print_best(rows: Iterable[Row], output: Format) -> None:
    if output is Format.table:
        rows = sorted(rows, key=lambda row: (_kernel_title(row), _natural_order(row)))
    print_rows(rows, output, _BEST, title=_kernel_title, if_empty="No winners found.")


def print_results(rows: Iterable[Row], output: Format) -> None:
    print_rows(rows, output, _RESULTS, title=_kernel_title, if_empty="No results found.")


def print_runs(rows: Iterable[Row], output: Format) -> None:
    print_rows(rows, output, _RUNS, title=_environment, if_empty="No runs found.")


def print_rulings(rows: Iterable[Row], output: Format) -> None:
    print_rows(rows, output, _RULINGS, title=_kernel_title, if_empty="No rulings found.")
