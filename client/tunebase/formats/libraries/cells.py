"""What the readers of AITER's and CUTLASS's tables share."""

import math
from collections.abc import Callable, Iterable

from tunebase.formats.importing.entries import LogEntry
from tunebase.formats.io.csv_rows import CsvHeader, folded
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError

ParseNumber = Callable[[str], int | float | None]

_WORDS = {"true": True, "false": False}


def typed(text: str, parse: ParseNumber) -> bool | int | float | str:
    """A cell as a truth value, a finite number or text. pandas writes whole numbers as 3.0 beside a gap."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = parse(text)
    if isinstance(number, float):
        return text if not math.isfinite(number) else int(number) if number.is_integer() else number
    return text if number is None else number


def check_spelling(header: CsvHeader | None, own_names: Iterable[str]) -> None:
    """Columns name the members of keys and configs, so a respelled header would make other problems."""
    spellings = {folded(name): name for name in own_names}
    for name in header.names if header else ():
        if (own := spellings.get(folded(name), name)) != name:
            raise FormatError(
                f"its header has {name} for {own}, so the names in its keys and configs may have been "
                "changed too. "
                "Import it with the header that its tuner wrote"
            )


def is_left_to_column_flags(source: InputFile, entries: Iterable[LogEntry]) -> bool:
    """Whether column flags were given and can do no harm: all rows are good timings of one run."""
    if not source.flags.columns.latency:
        return False
    first = None
    for search, result, *_ in entries:
        first = first or search
        if search is not first or result is None or result.status != "ok":
            return False
    return True


def note_unused_column_flags(source: InputFile) -> None:
    if source.flags.columns.latency:
        source.report.note(
            f"{source.label}: the column flags are not used, since they would hide its failures or mix the "
            "timings of its GPUs. To use them anyway, add --from csv."
        )
