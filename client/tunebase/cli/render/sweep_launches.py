"""The winners of saved launches as one table, and what they gain over the baselines."""

from collections.abc import Sequence
from statistics import geometric_mean

from tunebase._display.labels import shortened
from tunebase._display.values import counted, latency, pairs, text
from tunebase._model.stages import NOTABLE_SPEEDUP
from tunebase.cli.options import Format
from tunebase.cli.render.output import Row, TerminalColumn, latency_column, print_rows
from tunebase.sweep.job.progress import JobReport

NO_WINNER = "no winner"
_NAME_CHARS = 40


def print_gains(rows: Sequence[Row], reports: Sequence[JobReport]) -> None:
    """A launch is named by its number in the progress lines, since one kernel may have several."""
    numbers = {
        job.description.launch.path.name: job.description.plan.keys[0].index + 1
        for job in reports
        if job.description.launch
    }
    columns = [
        TerminalColumn("launch", lambda row: str(numbers[row["folder"]]), is_numeric=True),
        TerminalColumn("kernel", lambda row: shortened(row["kernel"], _NAME_CHARS), wraps=True),
        latency_column("baseline_ms", "baseline"),
        latency_column("latency_ms", "latency"),
        TerminalColumn(
            "gain", lambda row: f"{row['speedup']:.2f}x" if row["speedup"] else "", is_numeric=True
        ),
        TerminalColumn("winner", _change, wraps=True),
        TerminalColumn("caveat", _caveat, wraps=True),
    ]
    ordered = sorted(rows, key=lambda row: -(row["speedup"] or 0))
    print_rows(ordered, Format.table, columns, title=lambda row: text(row["device"]))
    for device in dict.fromkeys(row["device"] for row in rows):
        print()
        print(_total([row for row in rows if row["device"] == device], len(numbers), text(device)))


def _change(row: Row) -> str:
    config, baseline = row["config"], row.get("baseline", {})
    if config is None:
        return NO_WINNER
    changed = {name: config.get(name) for name in config | baseline if config.get(name) != baseline.get(name)}
    return f"{'own' if row['own'] else 'wider'}: {pairs(changed)}" if changed else "the baseline"


def _caveat(row: Row) -> str:
    return "; ".join(filter(None, ["not checked" if row["checked"] is False else "", text(row["caveat"])]))


def _total(rows: Sequence[Row], launches: int, device: str) -> str:
    timed = [row for row in rows if row["speedup"]]
    if not timed:
        return f"On {device} no baseline was timed, so the gain is unknown."
    before, after = (sum(row[name] for row in timed) for name in ("baseline_ms", "latency_ms"))
    faster = [row for row in timed if row["speedup"] >= NOTABLE_SPEEDUP]
    unchecked = sum(not row["own"] and not row["checked"] for row in faster)
    return (
        f"Gain over the baselines, on {len(timed):,} of {counted(launches, 'launch')}: "
        f"{geometric_mean(row['speedup'] for row in timed):.2f}x (geometric mean).\n"
        f"One call of each takes {latency(after)} in place of {latency(before)}.\n"
        f"At least {NOTABLE_SPEEDUP - 1:.0%} faster: {len(faster):,}, "
        f"of which {sum(not row['own'] for row in faster):,} with a wider config."
        + (f" Not checked, of those: {unchecked:,}." if unchecked else "")
    )
