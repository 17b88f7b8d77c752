"""Reads the steps of a search: each result with the time and the compilation that it cost."""

from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, literal_column, select

from tunebase_server.analysis.compare.searches import SearchStep
from tunebase_server.storage.db import pruned
from tunebase_server.storage.db.excluded import excluded_windows, is_excluded
from tunebase_server.storage.db.schema import results

# How far into a run to look for the result that first used a binary.
_MOST_EARLIER_RESULTS = 100_000
# These start their clock anew for each search, though one run may hold many.
_RESTART_THE_CLOCK = ("inductor", "triton", "helion")
# These tuners repeat a binary's exact compile time on every result that used it.
_SHARE_BINARIES = ("tunebase", "inductor")


class _ResultRow(NamedTuple):
    seq: int
    config_id: int
    stage: str
    latency_ms: float | None
    elapsed_s: float | None
    measured_us: int | None
    compile_s: float | None


_NOT_TRIALS = ("unfinished", "skipped", "selected")
_ROWS = select(*results.c[_ResultRow._fields]).where(
    results.c.run_id == bindparam("run"),
    results.c.problem_id == bindparam("problem"),
    results.c.status.not_in([literal_column(f"'{each}'") for each in _NOT_TRIALS]),
    results.c.baseline.is_distinct_from("callable"),
)
_COUNTED_ROWS = _ROWS.where(~is_excluded())
_ROW_BEFORE = (
    select(results.c.elapsed_s, results.c.status)
    .where(results.c.run_id == bindparam("run"), results.c.seq < bindparam("seq"))
    .order_by(results.c.seq.desc())
    .limit(1)
)


class StepReader:
    def __init__(self, connection: Connection, parts: Collection[pruned.Part]) -> None:
        self._connection = connection
        self._excluded = excluded_windows(connection, {run_id for run_id, _ in parts})
        self._records = pruned.records_of(connection, parts)
        self._earlier_left = 10 * _MOST_EARLIER_RESULTS
        self._first_uses: dict[int, dict[float | None, int]] = {}

    def of(self, run: Any, problem_id: int) -> tuple[float, list[SearchStep]] | None:
        """The run's clock when it reached the problem, and its trials there; or None if it has none."""
        query = _COUNTED_ROWS if run.id in self._excluded else _ROWS
        found = self._connection.execute(query, {"run": run.id, "problem": problem_id}).all()
        if run.pruned:
            return self._without_times(found, (run.id, problem_id))
        if not (rows := sorted(map(_ResultRow._make, found))):
            return None
        start, clock = self._clock(run, rows)
        shares = run.tuner in _SHARE_BINARIES
        first_uses = self._first_uses_in(run.id) if shares and any(row.compile_s for row in rows) else {}
        paid: set[float | None] = set()
        trials = []
        for row, seconds in zip(rows, clock, strict=True):
            binary = row.compile_s if shares else row.config_id
            pays = row.compile_s is not None and row.stage != "copied" and binary not in paid
            if pays:
                paid.add(binary)
            pays = pays and first_uses.get(row.compile_s, row.seq) >= rows[0].seq
            trials.append(
                SearchStep(row.config_id, row.stage, row.latency_ms, seconds, row.compile_s if pays else None)
            )
        return start, trials

    def _without_times(self, raw: Sequence[Any], part: pruned.Part) -> tuple[float, list[SearchStep]] | None:
        """A run's clock and compile times are shared by its problems, so any pruned result spoils them."""
        packed = pruned.counted(self._records.get(part, ()), self._excluded.get(part[0], ()))
        rows = sorted(
            [*raw, *(each for each in packed if each.status not in _NOT_TRIALS)], key=attrgetter("seq")
        )
        steps = [SearchStep(row.config_id, row.stage, row.latency_ms, None, None) for row in rows]
        return (0, steps) if steps else None

    def _clock(self, run: Any, rows: Sequence[_ResultRow]) -> tuple[float, list[float | None]]:
        if elapsed := [row.elapsed_s for row in rows if row.elapsed_s is not None]:
            last = None
            if run.tuner not in _RESTART_THE_CLOCK:
                last = self._connection.execute(_ROW_BEFORE, {"run": run.id, "seq": rows[0].seq}).first()
            # A sweep's clock runs on from key to key.
            start = last.elapsed_s or 0 if last and last.status != "unfinished" else 0
            start = start if start <= min(elapsed) else 0
            return start, [None if row.elapsed_s is None else row.elapsed_s - start for row in rows]
        moments = {row.measured_us for row in rows if row.measured_us is not None}
        start = min(moments, default=0)
        return 0, [
            None if row.measured_us is None or len(moments) < 2 else (row.measured_us - start) / 1e6
            for row in rows
        ]

    def _first_uses_in(self, run_id: int) -> dict[float | None, int]:
        """For each compile time of a run, the first seq that has it, on whatever key."""
        if run_id not in self._first_uses:
            most = min(_MOST_EARLIER_RESULTS, self._earlier_left)
            start = select(*results.c["compile_s", "seq"]).filter_by(run_id=run_id)
            rows = start.order_by(results.c.seq).limit(most).subquery()
            query = select(rows.c.compile_s, func.min(rows.c.seq), func.count()).group_by(rows.c.compile_s)
            found = self._connection.execute(query).all()
            self._earlier_left -= sum(count for *_, count in found)
            self._first_uses[run_id] = {seconds: seq for seconds, seq, _ in found}
        return self._first_uses[run_id]
