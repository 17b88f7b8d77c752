"""A run whose results come from several files, which may be imported at different times.

One file may name the kernel and key while another does not, and stored results are never updated. So later
rows take the names of the first import. Otherwise one search would be split over two problems.
"""

from uuid import UUID

import msgspec

from tunebase._model.records import JsonObject, Result
from tunebase.formats.io.source import InputFile

_PROBLEM_FACT = "import_problem"
_READ_FROM = "import_from_"


class MultiFileRun:
    """`facts` go into the run, to tell later imports its names and which formats were read."""

    def __init__(self, run_id: UUID, stored_facts: JsonObject, source: InputFile, format_name: str) -> None:
        self.facts: JsonObject = {_READ_FROM + format_name: True}
        self.has_rows_of_side_files = any(
            name.startswith(_READ_FROM) and name not in self.facts for name in stored_facts
        )
        self._run_id = run_id
        self._source = source
        self._stored: JsonObject | None = stored_facts.get(_PROBLEM_FACT)

    def named(self, result: Result[JsonObject], *, is_named_by_file: bool) -> Result[JsonObject]:
        own = {"kernel": result.kernel, "kernel_hash": result.kernel_hash, "key": result.key}
        self.facts[_PROBLEM_FACT] = self._stored or own
        if self._stored is None or self._stored == own:
            return result
        if is_named_by_file:
            self._source.report.note(
                f"{self._source.label}: a search was imported as {self._stored['kernel']} before its side "
                f"file said that it is of {result.kernel}, and keeps that name. To rename it, run "
                f"`tunebase db delete-run {self._run_id}` and import it again."
            )
        elif self._is_contradicted_by_flags(self._stored):
            return result
        return msgspec.structs.replace(result, kernel_source=None, **self._stored)

    def _is_contradicted_by_flags(self, stored: JsonObject) -> bool:
        flags = self._source.flags
        return flags.kernel not in (None, stored["kernel"]) or stored["key"] | flags.key != stored["key"]
