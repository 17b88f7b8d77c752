"""The project's own table as CSV."""

import codecs
import csv
import json
from functools import lru_cache
from typing import Any, BinaryIO

from tunebase._spreadsheets import guarded
from tunebase.formats._selection import Selection
from tunebase.formats._table import FREE_FORM, flat_rows, surveyed


def write(selection: Selection, file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    with surveyed(flat_rows(selection)) as (kinds, batches):
        writer.writerow(kinds)
        cells = [(name, _member_cell if name.startswith(FREE_FORM) else _fixed_cell) for name in kinds]
        for rows in batches:
            writer.writerows([cell(row[name]) if name in row else "" for name, cell in cells] for row in rows)


def _fixed_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return json.dumps(value)
    return guarded(value) if isinstance(value, str) else value


def _member_cell(value: Any) -> Any:
    """JSON, but for text that cannot be taken for anything else, which goes without quotes."""
    if type(value) in (int, float) or (isinstance(value, str) and _is_plain_text(value)):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@lru_cache(maxsize=1024)
def _is_plain_text(text: str) -> bool:
    starts_like_a_word = text[:1].isalpha() and text == text.strip()
    return starts_like_a_word and text.lower() not in (
        "true",
        "false",
        "null",
        "none",
        "nan",
        "inf",
        "infinity",
    )
