"""Delivers one segment of a spool, and removes it once the server has answered for all of it."""

import json
import logging
import random
from collections import deque
from dataclasses import dataclass, field

import msgspec

from tunebase._http.connection import Connection, RequestError
from tunebase._spool.folder import refused_path, set_aside
from tunebase._spool.lines import Parcel, parse
from tunebase._spool.segment import Segment

_FIRST_DELAY_S = 0.25
_LONGEST_DELAY_S = 30
_LONGEST_RETRY_AFTER_S = 3600
_CONFLICT = "the server holds other content under the same run and seq"

logger = logging.getLogger("tunebase")
# The job's own random stream stays untouched, and ranks that share a seed still spread out.
_jitter = random.SystemRandom().uniform


@dataclass
class Tally:
    """What became of the results that were sent."""

    accepted: int = 0
    duplicates: int = 0
    conflicts: int = 0
    refused: int = 0
    damaged: int = 0
    ignored_facts: set[str] = field(default_factory=set)


class _Seq(msgspec.Struct):
    seq: int


def backoff_s(failures: int) -> float:
    """How long to wait after this many failures in a row."""
    ceiling = min(_FIRST_DELAY_S * 2 ** min(failures - 1, 16), _LONGEST_DELAY_S)
    return _jitter(ceiling / 2, ceiling)


def demanded_wait_s(error: Exception) -> float:
    """The wait that the server asked for, stretched a little so that a fleet does not return at once."""
    asked = error.retry_after_s if isinstance(error, RequestError) else None
    return min(asked or 0, _LONGEST_RETRY_AFTER_S) * _jitter(1, 1.25)


class Delivery:
    """The unsent rest of a claimed segment. After a failed `step`, call it again to go on."""

    def __init__(self, segment: Segment, connection: Connection, tally: Tally) -> None:
        self.segment = segment
        self._connection = connection
        self._tally = tally
        contents = parse(segment.read())
        self._parcels = deque(contents.parcels)
        self._damaged = contents.damaged
        if contents.is_torn:
            logger.warning("tunebase: %s ends in a half-written record, which is skipped.", segment.path)

    def step(self) -> bool:
        """Make at most one request. Returns whether the segment is done with, and gone."""
        if self._parcels:
            # The parcel leaves the queue only once it is dealt with.
            rest = self._send(self._parcels[0])
            self._parcels.popleft()
            self._parcels.extendleft(reversed(rest))
        if self._parcels:
            return False
        if self._damaged:
            texts = [json.dumps(line.decode(errors="backslashreplace")).encode() for line in self._damaged]
            self._set_aside([("the spool file is damaged", b'"line":%b' % text) for text in texts])
            self._tally.damaged += len(texts)
            self._damaged = []
        self.segment.remove()
        return True

    def _send(self, parcel: Parcel) -> list[Parcel]:
        """Post a parcel, and return what of it must be posted again."""
        try:
            receipt = self._connection.post_results(parcel.run, parcel.results)
        except RequestError as error:
            # Anything else may be the fault of a token, a URL or a gateway, and not of the results.
            if error.status not in (413, 422):
                raise
            return self._sort_out(parcel, error)
        if conflicts := set(receipt.conflicts):
            seqs = (msgspec.json.decode(result, type=_Seq).seq for result in parcel.results)
            self._refuse(parcel, {index: _CONFLICT for index, seq in enumerate(seqs) if seq in conflicts})
        if news := set(receipt.ignored_facts) - self._tally.ignored_facts:
            self._tally.ignored_facts |= news
            logger.warning("tunebase: a run is stored with another %s, which stays.", ", ".join(sorted(news)))
        self._tally.accepted += receipt.accepted
        self._tally.duplicates += receipt.duplicates
        self._tally.conflicts += len(receipt.conflicts)
        return []

    def _sort_out(self, parcel: Parcel, error: RequestError) -> list[Parcel]:
        count = len(parcel.results)
        reasons = {
            fault.index: f"{fault.member}: {fault.message}" if fault.member else fault.message
            for fault in error.faults
            if fault.index is not None and 0 <= fault.index < count
        }
        if not reasons:
            if count > 1 and not error.faults:
                halves = parcel.results[: count // 2], parcel.results[count // 2 :]
                return [Parcel(parcel.run, half) for half in halves]
            reasons = dict.fromkeys(range(count), str(error))
        if count == 0:
            self._set_aside([(str(error), b'"run":%b,"results":[]' % parcel.run)])
        else:
            self._refuse(parcel, reasons)
        self._tally.refused += len(reasons)
        rest = [result for index, result in enumerate(parcel.results) if index not in reasons]
        return [Parcel(parcel.run, rest)] if rest else []

    def _refuse(self, parcel: Parcel, reasons: dict[int, str]) -> None:
        self._set_aside(
            [
                (reason, b'"run":%b,"results":[%b]' % (parcel.run, parcel.results[index]))
                for index, reason in reasons.items()
            ]
        )

    def _set_aside(self, entries: list[tuple[str, bytes]]) -> None:
        if entries:
            set_aside(self.segment.path, entries)
            logger.warning(
                "tunebase: %d record(s) set aside in %s. The first reason: %s",
                len(entries),
                refused_path(self.segment.path),
                entries[0][0],
            )
