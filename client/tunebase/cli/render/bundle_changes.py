"""The table and the totals of `tunebase compare bundles`."""

from collections import Counter
from statistics import geometric_mean

import msgspec

from tunebase._display.shapes import shape_of
from tunebase._display.values import counted, pairs, percent, text
from tunebase.cli.options import Format
from tunebase.cli.render.compare_tables import revisions
from tunebase.cli.render.output import Row, TerminalColumn, latency_column, member_column, note, print_rows
from tunebase.cli.render.tables import KERNEL
from tunebase.formats.exporting.bundle_changes import BundleChanges


def _title(row: Row) -> str:
    versions = [f"{name} {version}" for name, version in row["versions"].items()]
    return text(", ".join([row["device"], *versions, *row["timing"].values()]))


def _config(row: Row) -> str:
    if not row["differs"]:
        return pairs(row["new_config"] or row["old_config"])
    return " ".join(
        f"{text(name)}={'->'.join(text(value) or 'unset' for value in values)}"
        for name, values in row["differs"].items()
    )


_COLUMNS = (
    KERNEL,
    TerminalColumn("revision", revisions, wraps=True),
    TerminalColumn("key", lambda row: pairs(shape_of(row["key"], row["specialization"])), wraps=True),
    TerminalColumn("wider, for launch", lambda row: text(row["launch"])[:8]),
    member_column("change"),
    TerminalColumn("config", _config, wraps=True),
    latency_column("old_ms", "old"),
    latency_column("new_ms", "new"),
    TerminalColumn("speed-up", lambda row: f"{row['speedup']:.2f}x" if row["speedup"] else "unknown", True),
    TerminalColumn("based on", lambda row: text(row["basis"] or row["why_unknown"]), wraps=True),
)


def print_bundle_changes(changes: BundleChanges, output: Format) -> None:
    items = changes.items
    print_rows(map(msgspec.to_builtins, items), output, _COLUMNS, title=_title, if_empty="No choice differs.")
    counts = [*Counter(item.change for item in items).items(), ("unchanged", changes.unchanged)]
    note(", ".join(f"{count:,} {change}" for change, count in counts) + ".")
    differing = counted(len(items), "difference")
    if known := [item.speedup for item in items if item.speedup]:
        note(
            f"Speed-up: {geometric_mean(known):.2f}x, from {min(known):.2f}x to {max(known):.2f}x. "
            f"This geometric mean covers {len(known):,} of {differing} ({percent(len(known) / len(items))})."
        )
    elif items:
        note(f"The gain is unknown: a speed-up is known for 0 of {differing}.")
    if any(item.basis == "bundles" for item in items):
        note("A speed-up based on 'bundles' uses the latencies in the files, perhaps of different runs.")
