"""Winners as the file that PyTorch's TunableOp loads.

The loader splits lines at commas and knows no quotes. It refuses the whole file unless the validators are
exactly those of its process, so they are written as they were imported.
"""

import re
from typing import BinaryIO

from tunebase._model.errors import TunebaseError
from tunebase._model.records import JsonObject
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.libraries.tunableop import TUNER, VALIDATORS
from tunebase.formats.libraries.tunableop_signatures import signatures_of

_is_a_cell = re.compile(r"[^,\x00-\x1f]+").fullmatch


def write(selection: Selection, file: BinaryIO) -> None:
    first: JsonObject = {}
    lines = {}
    for winner in selection.winners():
        signatures = signatures_of(winner["kernel"], winner["key"])
        cells = [*(signatures or ()), winner["config"].get("solution")]
        if not signatures or not winner["kernel_hash"] or winner.get("specialization") or not _fit(cells):
            selection.skip("not from TunableOp")
            continue
        first = first or winner
        _check_same_build(first, winner)
        time = [] if winner["latency_ms"] is None else [repr(winner["latency_ms"])]
        lines[signatures] = ",".join(cells + time)
    if not first:
        raise TunebaseError("No winner is from TunableOp. Import its tunableop_results0.csv first.")
    validators = [f"Validator,{name},{value}" for name, value in _validators(selection, first)]
    file.write("".join(f"{line}\n" for line in [*validators, *sorted(lines.values())]).encode())


def _fit(cells: list[object]) -> bool:
    return all(isinstance(cell, str) and _is_a_cell(cell) for cell in cells)


def _check_same_build(first: JsonObject, winner: JsonObject) -> None:
    if first["environment"] != winner["environment"]:
        raise TunebaseError(
            f"A TunableOp file is for one environment, and these winners are of {first['environment']!r} and "
            f"{winner['environment']!r}. Choose with --environment."
        )
    if first["kernel_hash"] != winner["kernel_hash"]:
        raise TunebaseError(
            "A TunableOp file has one set of validators, and these winners were tuned with several sets. "
            f"Choose with --kernel-hash {first['kernel_hash']} or --kernel-hash {winner['kernel_hash']}."
        )


def _validators(selection: Selection, winner: JsonObject) -> list[list[str]]:
    """The revision is a hash of the validators, so any run with that revision has the right ones."""
    for run in selection.client.runs(tuner=TUNER, kernel_hash=winner["kernel_hash"]):
        match (run.get("facts") or {}).get(VALIDATORS):
            case list(pairs) if all(isinstance(p, list) and len(p) == 2 and _fit(p) for p in pairs):
                if "PT_VERSION" in dict(pairs):
                    return pairs
    raise TunebaseError(
        "These winners were imported without the line Validator,PT_VERSION, so PyTorch would refuse them. "
        "Import the whole file, and choose it with --environment."
    )
