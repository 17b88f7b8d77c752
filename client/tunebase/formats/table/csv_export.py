"""Writes the project's own table as CSV."""

import codecs
import csv
import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, BinaryIO

from tunebase._api.table.columns import FREE_FORM, column_named, surveyed
from tunebase._api.table.pages import PageColumns, with_text_times
from tunebase._display.spreadsheets import guarded
from tunebase.formats.exporting.selection import Selection

# Without quotes, a reader takes these for values that are not text.
_VALUE_WORDS = ("true", "false", "null", "none", "nan", "inf", "infinity")
_ABSENT = object()


def write(selection: Selection, file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    with surveyed(selection.table_pages()) as (kinds, pages):
        writer.writerow(kinds)
        for page in (with_text_times(each, "measured_at") for each in pages):
            writer.writerows(zip(*(_cells(page, name) for name in kinds), strict=True))


def _cells(page: PageColumns, name: str) -> Iterable[Any]:
    column = column_named(page, name, _ABSENT)
    cell = _member_cell if name.startswith(FREE_FORM) else _fixed_cell
    return column.spread(["" if value is _ABSENT else cell(value) for value in column.values])


def _fixed_cell(value: Any) -> Any:
    if isinstance(value, bool | dict):
        return json.dumps(value)
    return guarded(value) if isinstance(value, str) else value


def _member_cell(value: Any) -> Any:
    """The value as JSON. Text goes without quotes if it cannot be mistaken for another value."""
    if type(value) in (int, float) or (isinstance(value, str) and _is_plain_text(value)):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@lru_cache(maxsize=1024)
def _is_plain_text(text: str) -> bool:
    starts_like_a_word = text[:1].isalpha() and text == text.strip()
    return starts_like_a_word and text.lower() not in _VALUE_WORDS
