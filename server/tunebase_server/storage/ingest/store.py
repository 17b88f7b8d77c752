"""Stores a group of submissions in one transaction, each result exactly once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, func, select

from tunebase._model.identity import canonical_json
from tunebase._model.records import FAILURES, Receipt
from tunebase_server.errors import BatchFault, InvalidBatch
from tunebase_server.storage.db import bulk, config_runs, pruned
from tunebase_server.storage.db.schema import changes, problems, pruned_results, results, run_problems, runs
from tunebase_server.storage.db.times import now_us
from tunebase_server.storage.ingest.deriving import with_specializations
from tunebase_server.storage.ingest.interning import Interner
from tunebase_server.storage.ingest.runs import RunMatch, store_runs
from tunebase_server.storage.ingest.submission import Submission

Columns = dict[str, Sequence[Any]]
Content = tuple[Any, ...]

# What two results with one (run, seq) must share to be the same result, besides their problem.
# A `Content` is the problem's digest, its `key_digest` and then these, of which facts come last.
_CONTENT = [name for name in results.c.keys() if name not in ("run_id", "seq", "problem_id", "received_us")]  # noqa: SIM118
_LAST_SEQ = select(func.coalesce(func.max(results.c.seq), -1)).where(results.c.run_id == runs.c.id)
_LAST_SEQS = bulk.ListLookup(
    select(runs.c.id, _LAST_SEQ.scalar_subquery(), runs.c.last_pruned_seq), runs.c.id
)
_STORED = select(
    results.c.run_id,
    results.c.seq,
    *problems.c["digest", "key_digest"],
    *(results.c[name] for name in _CONTENT),
).where(problems.c.id == results.c.problem_id)
_STORED_CONTENT = _STORED.where(
    results.c.run_id == bindparam("run"), results.c.seq.in_(bindparam("seqs", expanding=True))
)
_RECORDS = select(pruned_results.c.record, *problems.c["digest", "key_digest"]).where(
    problems.c.id == pruned_results.c.problem_id,
    pruned_results.c.run_id == bindparam("run"),
    pruned_results.c.last_seq >= bindparam("lowest"),
    pruned_results.c.first_seq <= bindparam("highest"),
)
# What a pruned result still has of its content. The rest is `_GONE`, and agrees with anything.
_KEPT = [name for name in _CONTENT if name in pruned.PrunedResult._fields and name != "facts"]
_GONE = object()
_WHOLE_RUNS = bulk.ListLookup(_STORED, results.c.run_id)
# Runs with hardly more results than are repeated are read whole, since one query serves all of those.
_MOST_SPARE_ROWS = 16
_ADD_COUNTS = "(run_id, problem_id) DO UPDATE SET " + ", ".join(
    [f"{name} = run_problems.{name} + excluded.{name}" for name in ("outcomes", "ok", "failed")]
    + [
        f"{name} = CASE WHEN excluded.{name} {beats} run_problems.{name} "
        f"THEN excluded.{name} ELSE run_problems.{name} END"
        for name, beats in (("last_received_us", ">"), ("earliest_us", "<"), ("latest_us", ">"))
    ]
)


def store(
    connection: Connection, interner: Interner, submissions: Sequence[Submission]
) -> list[Receipt | InvalidBatch]:
    received_us = now_us()
    matches = store_runs(connection, interner, submissions, received_us)
    received_us = max([received_us, *(match.run.horizon_us or 0 for match in matches)])
    completed = with_specializations(submissions, [match.run for match in matches])
    kernel_ids = interner.kernels(connection, [kernel for s in submissions for kernel in s.kernels])
    posed = [problem for submission in completed for problem in submission.problems]
    problem_ids = interner.problems(connection, posed, kernel_ids)
    config_ids = interner.configs(connection, chain.from_iterable(s.configs for s in submissions))
    known, reaching_back = _possible_repeats(connection, submissions, matches)

    fresh: list[Columns] = []
    tried: dict[int, set[int]] = defaultdict(set)
    answers: list[Receipt | InvalidBatch] = []
    for as_sent, submission, match in zip(submissions, completed, matches, strict=True):
        earlier = known.get(match.run.id)
        seqs = submission.columns.get("seq", ())
        if match.other_environment and any(seq not in (earlier or ()) for seq in seqs):
            answers.append(_environment_refusal(match))
            continue
        own_problem_ids = [problem_ids[problem.digest] for problem in submission.problems]
        own_config_ids = [config_ids[config.digest] for config in submission.configs]
        columns = submission.columns | {
            "run_id": [match.run.id] * len(submission),
            "problem_id": list(map(own_problem_ids.__getitem__, submission.problem_of)),
            "config_id": list(map(own_config_ids.__getitem__, submission.config_of)),
        }
        receipt = Receipt(len(submission), 0, [], match.ignored_facts)
        if earlier is not None and seqs:
            columns = _without_repeats(columns, _contents(as_sent, columns), earlier, receipt)
        if receipt.accepted:
            fresh.append(columns)
            tried[match.run.id].update(columns["config_id"])
        answers.append(receipt)

    if fresh:
        rows = _joined(fresh)
        rows["received_us"] = [received_us] * len(rows["seq"])
        kernel_of = {problem_ids[problem.digest]: kernel_ids[problem.kernel_digest] for problem in posed}
        environment_of = {match.run.id: match.run.environment_id for match in matches}
        counts_and_changes = _counts_and_changes(rows, kernel_of, environment_of, received_us)
        bulk.insert_all(
            connection, [bulk.Insert(results, rows), *counts_and_changes, config_runs.noting(tried)]
        )
        if reaching_back and "unfinished" in rows["status"]:
            _prune_hidden(connection, rows, reaching_back)
    return answers


def _filled(columns: Columns, name: str) -> Sequence[Any]:
    return columns.get(name) or [None] * len(columns["seq"])


def _joined(parts: list[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(chain.from_iterable(parts))
    return {name: list(chain.from_iterable([_filled(part, name) for part in parts])) for name in names}


def _possible_repeats(
    connection: Connection, submissions: Sequence[Submission], matches: Sequence[RunMatch]
) -> tuple[dict[int, dict[int, Content]], set[int]]:
    """The stored results that may be repeated, by run and seq. A run with only new seqs is left out.

    Also the runs that have pruned results with a seq as high as an arriving one.
    """
    seqs: dict[int, list[int]] = defaultdict(list)
    for submission, match in zip(submissions, matches, strict=True):
        seqs[match.run.id] += submission.columns.get("seq", ())
    known: dict[int, dict[int, Content]] = {
        run_id: {} for run_id, arriving in seqs.items() if len(set(arriving)) < len(arriving)
    }
    rows: list[Sequence[Any]] = []
    whole, reaching_back = [], set()
    for run_id, last_seq, last_pruned_seq in _LAST_SEQS.rows(connection, seqs):
        if last_pruned_seq is not None and (old := {seq for seq in seqs[run_id] if seq <= last_pruned_seq}):
            known.setdefault(run_id, {}).update(_pruned_contents(connection, run_id, old))
            reaching_back.add(run_id)
        passed = [seq for seq in seqs[run_id] if seq <= last_seq]
        if passed and last_seq < len(passed) + _MOST_SPARE_ROWS:
            whole.append(run_id)
        else:
            for chunk in bulk.chunks(passed):
                rows += connection.execute(_STORED_CONTENT, {"run": run_id, "seqs": chunk})
    for row in chain(rows, _WHOLE_RUNS.rows(connection, whole)):
        known.setdefault(row[0], {})[row[1]] = tuple(row[2:])
    return known, reaching_back


def _pruned_contents(connection: Connection, run_id: int, seqs: set[int]) -> Iterator[tuple[int, Content]]:
    found = connection.execute(_RECORDS, {"run": run_id, "lowest": min(seqs), "highest": max(seqs)})
    for record, *digests in found.all():
        for each in pruned.unpack(record):
            if each.seq in seqs:
                yield each.seq, (*digests, *(getattr(each, n) if n in _KEPT else _GONE for n in _CONTENT))


def _prune_hidden(connection: Connection, fresh: Columns, run_ids: set[int]) -> None:
    """An `unfinished` result may arrive after the outcome that hides it has been pruned."""
    each_result = zip(fresh["run_id"], fresh["problem_id"], fresh["status"], strict=True)
    started = {(run, problem) for run, problem, status in each_result if status == "unfinished"}
    found = pruned.records_of(connection, [part for part in started if part[0] in run_ids])
    pruned.prune_hidden(connection, {part: pruned.counted(records, ()) for part, records in found.items()})


def _contents(as_sent: Submission, columns: Columns) -> Iterator[Content]:
    stated = [as_sent.problems[place] for place in as_sent.problem_of]
    digests = [problem.digest for problem in stated], [problem.key_digest for problem in stated]
    return zip(*digests, *(_filled(columns, name) for name in _CONTENT), strict=True)


def _without_repeats(
    columns: Columns, contents: Iterator[Content], earlier: dict[int, Content], receipt: Receipt
) -> Columns:
    """Keep the new results, adding them to `earlier`, and enter the others in the receipt."""
    is_new = []
    for seq, content in zip(columns["seq"], contents, strict=True):
        is_new.append(seq not in earlier)
        if seq not in earlier:
            earlier[seq] = content
        elif _same(earlier[seq], content):
            receipt.duplicates += 1
        else:
            receipt.conflicts.append(seq)
    receipt.accepted = sum(is_new)
    return {name: list(compress(values, is_new)) for name, values in columns.items()}


def _same(stored: Content, arriving: Content) -> bool:
    def facts(content: Content) -> str:
        return canonical_json(msgspec.json.decode(content[-1] or "{}"))

    if stored[-1] is _GONE:
        stored = tuple(new if old is _GONE else old for old, new in zip(stored, arriving, strict=True))
    # An unknown specialisation agrees with any: what can be derived depends on the rest of the batch.
    is_one_problem = stored[0] == arriving[0] or stored[1] in (stored[0], arriving[0])
    has_same_facts = stored[-1] == arriving[-1] or facts(stored) == facts(arriving)
    return is_one_problem and stored[1:-1] == arriving[1:-1] and has_same_facts


def _environment_refusal(match: RunMatch) -> InvalidBatch:
    message = (
        f"this run is stored with another {', '.join(match.ignored_facts)}, and its timings cannot be "
        "mixed with these; use a new run id, or delete the run"
    )
    return InvalidBatch(BatchFault(member="run", message=message))


def _spans(fresh: Columns, received_us: int) -> dict[tuple[int, int], tuple[int, int]]:
    """The earliest and latest time by run and problem. It is empty if no result says when it was measured."""
    if not bulk.has_values(measured := fresh.get("measured_us", ())):
        return {}
    times = defaultdict(list)
    for run_id, problem_id, at_us in zip(fresh["run_id"], fresh["problem_id"], measured, strict=True):
        times[run_id, problem_id].append(received_us if at_us is None else at_us)
    return {pair: (min(some), max(some)) for pair, some in times.items()}


def _counts_and_changes(
    fresh: Columns,
    kernel_of: dict[int, int],
    environment_of: dict[int, int],
    received_us: int,
) -> list[bulk.Insert]:
    counts: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0, 0])
    by_status = Counter(zip(fresh["run_id"], fresh["problem_id"], fresh["status"], strict=True))
    for (run_id, problem_id, status), count in by_status.items():
        row = counts[run_id, problem_id]
        row[0] += count * (status != "unfinished")
        row[1] += count * (status == "ok")
        row[2] += count * (status in FAILURES)
    spans, on_arrival = _spans(fresh, received_us), (received_us, received_us)
    rows = [
        (*pair, kernel_of[pair[1]], *row, received_us, *spans.get(pair, on_arrival))
        for pair, row in counts.items()
    ]
    changed = [(problem_id, environment_of[run_id], run_id) for run_id, problem_id in counts]
    return [
        bulk.Insert(run_problems, bulk.to_columns(run_problems.c.keys(), rows), _ADD_COUNTS),
        bulk.Insert(changes, bulk.to_columns(("problem_id", "environment_id", "run_id"), changed)),
    ]
