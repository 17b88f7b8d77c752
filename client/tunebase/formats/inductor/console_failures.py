"""The errors that Inductor logs while it compiles and times choices, before it prints their table."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tunebase._model.records import Status
from tunebase.formats.inductor.searches import process_id
from tunebase.formats.io.text import TextLine

_EXCEPTION = re.compile(r"(?:^|\s)Exception (.*)")
_NAMED = re.compile(r"(?P<end>.*) for benchmark choice (?P<choice>\w+Caller\(.*)")
_TIMED_OUT = re.compile(r"Marking choice as failed due to timeout: (.*)")
_TRITON_CHOICE = re.compile(r"TritonTemplateCaller\([^,]*, (.*num_warps=\d+(?:, \w+=\w+)*)\)\s*")
_TEMPLATE = re.compile(r"out of resource: (triton_\w+)")
# These name no choice. The first two give their cause on the next line.
_UNNAMED = re.compile(r"(?:Runtime|CUDA compilation) error during autotuning:(.*)")
_OUT_OF_RESOURCES = re.compile(r"(?:^|\] )(out of resource: .*)")
_MOST_MESSAGE_LINES = 200
_MOST_FAILURES = 50_000


class ChoiceFailure(NamedTuple):
    """`description` is empty where the log does not give the choice's whole config."""

    line: TextLine
    status: Status
    error: str
    description: str = ""

    @property
    def template(self) -> str | None:
        found = _TEMPLATE.search(self.error)
        return found[1] if found else None


@dataclass
class PendingFailures:
    """One rank's failures since its last table."""

    failures: list[ChoiceFailure] = field(default_factory=list)
    _message: list[str] = field(default_factory=list)
    _awaits_cause: bool = False

    @property
    def are_of_one_process(self) -> bool:
        return len({process_id(failure.line) for failure in self.failures} - {None}) <= 1

    @property
    def is_full(self) -> bool:
        return len(self.failures) >= _MOST_FAILURES

    def take(self) -> list[ChoiceFailure]:
        taken, self.failures, self._message = self.failures, [], []
        return taken

    def read(self, line: TextLine) -> bool:
        """Whether the line reports a failure."""
        text = line.text
        if "Exception " in text and (start := _EXCEPTION.search(text)):
            self._message, text = [], start[1]
            if " for benchmark choice " not in text:
                self._message = [text]
                return False
        if " for benchmark choice " in text and (named := _NAMED.match(text)):
            error, self._message = "\n".join([*self._message, named["end"]]).strip(), []
            self._add(line, "compile_error", error, named["choice"])
        elif "due to timeout" in text and (timed_out := _TIMED_OUT.search(text)):
            self._add(line, "timeout", "Precompilation timed out", timed_out[1])
        elif "during autotuning:" in text and (unnamed := _UNNAMED.search(text)):
            self._awaits_cause = not unnamed[1].strip()
            if not self._awaits_cause:
                self._add(line, "failed", unnamed[1].strip())
        elif self._awaits_cause:
            self._awaits_cause = False
            self._add(line, "failed", text.strip())
        elif "out of resource" in text and (warning := _OUT_OF_RESOURCES.search(text)):
            self._add(line, "failed", warning[1].strip())
        else:
            if self._message:
                self._message = [*self._message, text] if len(self._message) < _MOST_MESSAGE_LINES else []
            return False
        return True

    def _add(self, line: TextLine, status: Status, error: str, choice: str = "") -> None:
        described = _TRITON_CHOICE.fullmatch(choice)
        status = "out_of_resources" if "out of resource" in error else status
        self.failures.append(ChoiceFailure(line, status, error, described[1] if described else ""))
