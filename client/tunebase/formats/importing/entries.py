"""What a reader yields. docs/reference/formats/adding.md explains it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from tunebase._model.records import Device, JsonObject, Result, Timing


@dataclass(eq=False, kw_only=True)
class LoggedSearch:
    """One search in a file, which becomes one run. It holds only what the file says."""

    # Where the file gives no id, one is derived from the search's first entries.
    id: UUID | None = None
    # Files of other formats hold the same rows, and their readers give equal `content`.
    has_side_files: bool = False
    # Keys and revisions come from other files, which may be gone at the next import.
    has_transient_keys: bool = False
    # A stored run with the same rows is another search if one of these facts differs.
    distinguishing_facts: tuple[str, ...] = ()
    # For a result whose `kernel` is empty, when `--kernel` is not given.
    default_kernel: str | None = None
    host: str | None = None
    tuner: str | None = None
    algorithm: str | None = None
    model: str | None = None
    group: str | None = None
    shard: str | None = None
    origin: str | None = None
    device: Device | None = None
    versions: dict[str, str | None] | None = None
    timing: Timing | None = None
    tags: JsonObject | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    search_space: JsonObject | None = None
    facts: JsonObject | None = None


class LogEntry(NamedTuple):
    """A result and the line that it came from. With no result, it stores only the run.

    `content` is a JSON value that identifies the row. Give it if the result also depends on flags or side
    files, so that a later import without them still recognises the row.
    """

    search: LoggedSearch
    result: Result[JsonObject] | None = None
    line: int | None = None
    content: Any = None
