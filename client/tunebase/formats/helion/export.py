"""Results as the CSV that Helion writes."""

import codecs
import csv
import hashlib
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase._tuners import helion
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.helion.rows import NEW_HEADER, OLD_HEADER

_COLUMNS = (*NEW_HEADER, "config_index")
_STATUS_WORDS = {
    "ok": "ok",
    "unfinished": "started",
    "timeout": "timeout",
    "wrong_result": "accuracy_error",
    "skipped": "skipped",
}


def write(selection: Selection, file: BinaryIO) -> None:
    """Use the old header if every row was imported with it. Rows wait in a file until that is known."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        spill = csv.DictWriter(waiting, _COLUMNS)
        has_index = set()
        for row in _rows(selection):
            spill.writerow(row)
            has_index.add(row["config_index"] is not None)
        waiting.seek(0)
        header = OLD_HEADER if has_index == {True} else NEW_HEADER
        writer = csv.DictWriter(codecs.getwriter("utf-8")(file), header, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(csv.DictReader(waiting, _COLUMNS))


def _rows(selection: Selection) -> Iterator[JsonObject]:
    for run, results in selection.by_run():
        is_helion = run.get("tuner") == helion.TUNER
        own_run_id = (run.get("facts") or {}).get("helion_run_id")
        for result in results:
            if result["status"] == "selected" or (is_helion and result["stage"] == "final"):
                selection.skip("Helion's CSV has no row for a chosen winner or a re-timing")
                continue
            facts = (result["facts"] or {}) if is_helion else {}
            row = {
                "run_id": own_run_id or _run_id(result),
                "timestamp_s": _decimals(result["elapsed_s"], 2),
                "config_id": facts.get("config_id") or helion.config_id(result["config"]),
                "config_index": facts.get("config_index"),
                "generation": result["generation"] or 0,
                "status": (is_helion and result["source_status"]) or _status_word(result),
                "perf_ms": _decimals(result["latency_ms"], 6),
                "compile_time_s": _decimals(result["compile_s"], 2),
                "config": helion.config_text(result["config"]),
            }
            # Listings leave out a `started` row that has an outcome, so rebuild it from the outcome's facts.
            if isinstance(started := facts.get("started"), dict):
                yield row | {
                    "timestamp_s": _decimals(started.get("elapsed_s"), 2),
                    "config_index": started.get("config_index"),
                    "status": "started",
                    "perf_ms": "",
                    "compile_time_s": _decimals(started.get("compile_s"), 2),
                }
            yield row


def _run_id(result: JsonObject) -> str:
    """As in Helion, rows share an id only if they timed one problem."""
    search = [result[name] for name in ("run_id", "kernel", "kernel_hash", "key")]
    return hashlib.sha256(canonical_json(search).encode()).hexdigest()


def _status_word(result: JsonObject) -> str:
    if result["status"] == "ok" and result["stage"] == "copied":
        return "deduplicated"
    return _STATUS_WORDS.get(result["status"], "error")


def _decimals(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:.{places}f}"
