"""The counts and messages of one import."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

_FAULTS_SHOWN_PER_FILE = 100


@dataclass
class ImportReport:
    """Counts the rows, and passes notes and each file's first faults to `say` as they happen."""

    say: Callable[[str], None]
    files: int = 0
    runs: int = 0
    stored: int = 0
    already_there: int = 0
    spooled: int = 0
    bad_rows: int = 0
    faults: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    passed_over: list[str] = field(default_factory=list)  # found files whose format is not known
    without_device: dict[str, None] = field(default_factory=dict)  # files whose new results have no GPU
    _said: set[str] = field(default_factory=set)
    _faults_by_file: Counter[str] = field(default_factory=Counter)

    def bad_row(self, file: str, line: int | None, message: str) -> None:
        self.bad_rows += 1
        self.fault(file, line, message)

    def fault(self, file: str, line: int | None, message: str) -> None:
        """Report an error, which makes the exit status 1."""
        self.faults += 1
        self._faults_by_file[file] += 1
        if self._faults_by_file[file] <= _FAULTS_SHOWN_PER_FILE:
            self.say(f"{file}{'' if line is None else f':{line}'}: {message}")
        elif self._faults_by_file[file] == _FAULTS_SHOWN_PER_FILE + 1:
            self.say(f"{file}: further faults are counted, but not shown")

    def note(self, message: str) -> None:
        """Pass on a message, unless it was passed on before."""
        if message not in self._said:
            self._said.add(message)
            self.say(message)
