"""Uploads the entries of one file, so that importing it again adds nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from uuid import UUID
from weakref import WeakKeyDictionary

import msgspec

from tunebase._http.connection import RequestError
from tunebase._http.retry import split_refused
from tunebase._model.encoding import InvalidRecordError, encode_result
from tunebase._model.records import FILE_FACT, Run
from tunebase.formats.importing.completing import completed_result, completed_run, state_precisions
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.importing.queue import BATCH_RESULTS, QueuedSearch, SearchQueue, UploadSteps
from tunebase.formats.importing.run_ids import (
    FORMAT_FACT,
    RunIdentity,
    derived_id,
    has_full_head,
    head_of,
)
from tunebase.formats.importing.side_files import MultiFileRun
from tunebase.formats.importing.stored_rows import StoredRows
from tunebase.formats.importing.upload import ImportBatch
from tunebase.formats.io.source import InputFile

_BATCH_BYTES = 8 * 2**20


class _EncodedRow(NamedTuple):
    seq: int
    line: int | None
    json: bytes


@dataclass
class _SearchUpload:
    """How far the upload of one search, which becomes one run, has come."""

    identified: RunIdentity | None = None
    shared: MultiFileRun | None = None
    stored_rows: StoredRows | None = None
    has_sent: bool = False
    # The run was imported before with other flags, so no more of it may be sent.
    is_refused: bool = False
    waiting: list[LogEntry] = field(default_factory=list)


class FileImport:
    def __init__(
        self, source: InputFile, format_name: str, file_name: str | None, queue: SearchQueue
    ) -> None:
        self.has_entries = False
        self._source = source
        self._report = source.report
        self._format = format_name
        self._facts = {FORMAT_FACT: format_name} | ({FILE_FACT: file_name} if file_name else {})
        self._queue = queue
        self._origin = ""
        # Weak, so that memory does not grow with the number of searches in a file.
        self._searches: WeakKeyDictionary[LoggedSearch, _SearchUpload] = WeakKeyDictionary()
        self._unsent: dict[LoggedSearch, _SearchUpload] = {}

    def take(self, entries: Iterable[LogEntry]) -> None:
        for count, entry in enumerate(entries, 1):
            self.has_entries = True
            if (progress := self._unsent.get(entry.search)) is None:
                progress = self._unsent[entry.search] = self._searches.setdefault(
                    entry.search, _SearchUpload()
                )
            if entry.result is not None:
                progress.waiting.append(entry)
            if count % BATCH_RESULTS == 0:
                self.flush(is_last=False)

    def flush(self, *, is_last: bool = True) -> None:
        """The last rows of a file may stay in the queue, to be sent with those of the next files."""
        may_wait = not is_last and len(self._unsent) <= BATCH_RESULTS
        for search, progress in list(self._unsent.items()):
            # A run's id is derived from its first rows, so it waits until it has enough of them.
            if may_wait and progress.identified is None and not has_full_head(progress.waiting):
                continue
            entries, progress.waiting = progress.waiting, []
            del self._unsent[search]
            head = progress.identified or head_of(search, entries)
            self._queue.add(
                QueuedSearch(head, len(entries), partial(self._upload, search, progress, entries))
            )
        if not is_last or self._queue.is_full:
            self._queue.drain()

    def _upload(
        self, search: LoggedSearch, progress: _SearchUpload, entries: list[LogEntry], identity: RunIdentity
    ) -> UploadSteps:
        if progress.identified is None:
            progress.identified = identity
            self._origin = self._origin or f"import-{progress.identified.id.hex[:16]}"
            self._report.runs += 1
            if search.has_transient_keys:
                progress.stored_rows = StoredRows(self._queue.uploader, self._source.flags.key)
        run_id, vouched, is_new, facts, stored_facts = progress.identified
        if search.has_side_files and progress.shared is None:
            progress.shared = MultiFileRun(run_id, stored_facts or {}, self._source, self._format)
        try:
            run = completed_run(search, self._source, run_id, self._origin, facts | self._facts)
        except InvalidRecordError as error:
            self._report.fault(self._source.label, entries[0].line if entries else None, str(error))
            self._source.skip("the facts of the run are invalid", len(entries))
            return
        if run.tuner == "inductor":
            state_precisions(entry.result for entry in entries if entry.result)
        rows = self._encoded(search, run_id, entries, progress.shared)
        if progress.shared:
            run.facts = (run.facts or {}) | progress.shared.facts
        if not is_new and not progress.has_sent:
            # The rows that the id is derived from go first and alone. If they conflict, the run was
            # imported with other flags, and nothing may be added to it.
            yield from self._send(run, rows[:vouched], progress, are_rows_in_id=True)
            rows = rows[vouched:]
        elif not rows:
            yield from self._send(run, [], progress)
        progress.has_sent = True
        for batch in _batches(rows):
            yield from self._send(run, batch, progress)

    def _encoded(
        self, search: LoggedSearch, run_id: UUID, entries: list[LogEntry], shared: MultiFileRun | None
    ) -> list[_EncodedRow]:
        rows = []
        for _, result, line, _ in entries:
            assert result is not None
            try:
                completed = completed_result(result, search, self._source, run_id)
                if shared:
                    completed = shared.named(completed, is_named_by_file=bool(result.kernel))
                encoded = encode_result(completed)
            except InvalidRecordError as error:
                self._report.bad_row(self._source.label, line, str(error))
            else:
                rows.append(_EncodedRow(result.seq, line, encoded))
        return rows

    def _send(
        self, run: Run, rows: list[_EncodedRow], progress: _SearchUpload, *, are_rows_in_id: bool = False
    ) -> UploadSteps:
        if progress.is_refused:
            self._source.skip("of a run that is stored with other facts", len(rows))
            return
        receipt = yield ImportBatch(run, [row.json for row in rows], self._source.path is not None)
        if isinstance(receipt, RequestError):
            yield from self._split(run, rows, progress, receipt)
            return
        if rows and (receipt is None or receipt.accepted) and not (run.device and run.device.name):
            self._report.without_device[self._source.label] = None
        if receipt is None:
            self._report.spooled += len(rows)
            return
        self._report.stored += receipt.accepted
        self._report.already_there += receipt.duplicates
        conflicts = set(receipt.conflicts)
        others = [row for row in rows if row.seq in conflicts]
        if progress.stored_rows:
            others = [row for row in others if not progress.stored_rows.has(run.id, row.json)]
            self._report.already_there += len(conflicts) - len(others)
        if overruled := sorted(_given_facts(self._source).intersection(receipt.ignored_facts)):
            self._refuse(run, progress, overruled, others)
            return
        is_shared = progress.shared is not None and progress.shared.has_rows_of_side_files
        if is_shared or f"facts.{FORMAT_FACT}" in receipt.ignored_facts:  # The stored rows are kept.
            self._report.already_there += len(others)
        elif others and are_rows_in_id:
            self._refuse(run, progress, ["kernel, key, side file or reading of its columns"], others)
        elif others:
            yield from self._send_to_sibling(run, others, progress)

    def _send_to_sibling(self, run: Run, rows: list[_EncodedRow], progress: _SearchUpload) -> UploadSteps:
        """Store rows in a run of their own, since a file with the same beginning has taken their seqs."""
        self._report.note(
            f"{self._source.label}: it begins like a file that was imported before, but goes on differently. "
            "The rows that differ are kept in a run of their own."
        )
        yield from self._send(
            msgspec.structs.replace(run, id=derived_id("sibling", str(run.id))), rows, progress
        )

    def _split(
        self, run: Run, rows: list[_EncodedRow], progress: _SearchUpload, error: RequestError
    ) -> UploadSteps:
        if any(fault.member == "run" for fault in error.faults):
            self._refuse(run, progress, ["device, versions or timing method"], rows)
            return
        reasons, again = split_refused(rows, error)
        for index, reason in reasons.items():
            self._report.bad_row(self._source.label, rows[index].line, reason)
        for batch in again:
            yield from self._send(run, batch, progress)
        if not again:
            self._report.fault(self._source.label, rows[0].line if rows else None, str(error))
            self._source.skip("refused by the server", len(rows))

    def _refuse(
        self, run: Run, progress: _SearchUpload, differing: list[str], rows: list[_EncodedRow]
    ) -> None:
        progress.is_refused = True
        self._source.skip("of a run that is stored with other facts", len(rows))
        self._report.fault(
            self._source.label,
            None,
            f"this was imported before with another {', '.join(differing)}, and that import is kept. To "
            f"replace it, run `tunebase db delete-run {run.id}` and import it again.",
        )


def _given_facts(source: InputFile) -> set[str]:
    """The facts that flags supply, by the names that a receipt uses."""
    flags = source.flags
    facts = {name for name in ("host", "tuner", "algorithm", "model") if getattr(flags, name)}
    facts |= {f"{group}.{name}" for group in ("versions", "tags") for name in getattr(flags, group)}
    return facts | {"device.name"} if flags.device else facts


def _batches(rows: list[_EncodedRow]) -> Iterable[list[_EncodedRow]]:
    batch: list[_EncodedRow] = []
    size = 0
    for row in rows:
        if batch and size + len(row.json) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += len(row.json)
    if batch:
        yield batch
