"""The status of a row, from the word that another tool's table has for it."""

import re

from tunebase._model.records import STATUSES, JsonObject, Status
from tunebase.formats.io.csv_rows import folded

_WORDS: dict[str, Status] = {status: status for status in STATUSES} | {
    **dict.fromkeys(["success", "passed", "pass", "correct"], "ok"),
    **dict.fromkeys(["incorrect", "wrong", "mismatch"], "wrong_result"),
    "started": "unfinished",
}
_is_failure = re.compile(r"(?!no_).*(err|fail|invalid|oom|(not_|un)supported)").match


def status_of(cell: object, latency: float | None, column: str | None) -> Status:
    """`latency` is finite or None, and `column` is the --status-column. An unknown word is never `ok`."""
    word = "" if cell is None else folded(str(cell))
    if not word and not column:
        return "ok" if latency is not None and latency > 0 else "failed"
    if word in ("true", "false") and _WORDS.get(folded(column or "")) == "ok":  # As in a column `passed`.
        return "ok" if word == "true" else "failed"
    if word not in _WORDS and latency is not None and not _is_failure(word):
        raise ValueError(f"the status {word!r:.80} has a latency, but is none of {', '.join(STATUSES)}")
    return _WORDS.get(word, "failed")


def check_unused(facts: JsonObject) -> None:
    """Raises ValueError if a column that no flag names says that the row's config did not work."""
    for name, cell in facts.items():
        if isinstance(cell, str) and _WORDS.get(folded(cell)) in ("wrong_result", "failed"):
            raise ValueError(
                f"its {name} is {cell}, so it may not be ok. Pass --status-column, or drop that column"
            )
