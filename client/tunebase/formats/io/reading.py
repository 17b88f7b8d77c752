"""What a reader is given and what it makes. docs/formats.md explains it under "Adding a format"."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from uuid import UUID

from tunebase._model.records import Device, JsonObject, Result, Timing

if TYPE_CHECKING:
    from tunebase.formats.io.source import Source


@dataclass(eq=False, kw_only=True)
class Search:
    """One run, with only what the file says of it. Entries that share this object share the run.

    It is known by the content of its first entries, unless the reader has better:

    - `identity` is any JSON value that only this search has, that its side files can work out too, and that
      stays the same as the file grows.
    - `id` is the run's own id, where the file has it.

    `has_side_files` marks a search of one problem whose rows other formats hold too, with equal `content`.
    `has_passing_keys` marks one whose keys and revisions come from files that a later import may not find.
    `telling_facts` names facts that set it apart from a stored run with the same rows and another value.

    A result whose `kernel` is empty takes `--kernel`, else `default_kernel`, else a name of this run's own.
    """

    identity: Any = None
    id: UUID | None = None
    has_side_files: bool = False
    has_passing_keys: bool = False
    telling_facts: tuple[str, ...] = ()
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


class Entry(NamedTuple):
    """A result and the line it came from; or, with no result, word of a run that has only facts.

    `content` is what the file itself says in this row, as a JSON value. Give it if the result also depends on
    flags or side files, so that the row is still recognised without them.
    """

    search: Search
    result: Result[JsonObject] | None = None
    line: int | None = None
    content: Any = None


class Reader(Protocol):
    """A format's module."""

    def detect(self, source: "Source") -> bool: ...

    def read(self, source: "Source") -> Iterator[Entry]: ...


@dataclass(frozen=True, kw_only=True)
class Columns:
    """How to read a table that is not in the project's own layout."""

    latency: str | None = None
    unit: str | None = None
    key: tuple[str, ...] = ()
    config: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Flags:
    """What the user supplies. The importer fills it in where a reader leaves a gap."""

    device: str | None = None
    kernel: str | None = None
    key: JsonObject = field(default_factory=dict)
    host: str | None = None
    tuner: str | None = None
    algorithm: str | None = None
    model: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    tags: JsonObject = field(default_factory=dict)
    columns: Columns = Columns()


@dataclass
class Report:
    """What became of the rows. Faults and notes go to `say` as they happen, up to a point."""

    say: Callable[[str], None]
    stored: int = 0
    already_there: int = 0
    spooled: int = 0
    bad_rows: int = 0
    faults: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    _said: set[str] = field(default_factory=set)
    _faults_by_file: Counter[str] = field(default_factory=Counter)

    def bad_row(self, file: str, line: int | None, message: str) -> None:
        self.bad_rows += 1
        self.fault(file, line, message)

    def fault(self, file: str, line: int | None, message: str) -> None:
        """Something that makes the exit code 1."""
        self.faults += 1
        self._faults_by_file[file] += 1
        if self._faults_by_file[file] <= _FAULTS_SHOWN_PER_FILE:
            self.say(f"{file}{'' if line is None else f':{line}'}: {message}")
        elif self._faults_by_file[file] == _FAULTS_SHOWN_PER_FILE + 1:
            self.say(f"{file}: further faults are counted, but not shown")

    def note(self, message: str) -> None:
        """Said only once."""
        if message not in self._said:
            self._said.add(message)
            self.say(message)


_FAULTS_SHOWN_PER_FILE = 100
