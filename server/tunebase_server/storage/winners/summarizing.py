"""Brings a problem's summaries up to date, in steps of a bounded size.

A step reads results with no lock held. It then locks the problem's row and deletes the changes that it saw.
If another process has deleted any of them, that one was quicker, and the step is thrown away.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, func, literal, select
from sqlalchemy import literal_column as sql

from tunebase_server.analysis.winners.winner import outlines_worth_keeping
from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.identities import json_text
from tunebase_server.storage.db.schema import changes, problem_summaries, run_problems, runs
from tunebase_server.storage.winners import summaries
from tunebase_server.storage.winners.deciding import WinnerTerms, from_summaries
from tunebase_server.storage.winners.recording import record, records_of
from tunebase_server.storage.winners.summaries import of_pair
from tunebase_server.storage.winners.tallying import Pair, ResultTallier, run_sizes

_RESULTS_A_STEP = 20_000
_CHANGES_A_STEP = 2000


class _Overtaken(Exception):
    """Another process took some of this step's changes."""


def summarize_some(database: Database, pair: Pair, last_change: int) -> bool:
    """Take one step, or return False if the summaries are whole and hold every change up to this one."""
    pending = changes.select().where(of_pair(changes, pair))
    with database.snapshot() as connection:
        state = select(problem_summaries.c.whole_after, problem_summaries.c.runs.is_not(None))
        whole_after, is_begun = connection.execute(state.where(of_pair(problem_summaries, pair))).first() or (
            0,
            False,
        )
        oldest = connection.execute(pending.order_by(changes.c.id).limit(_CHANGES_A_STEP)).all()
        if not oldest or oldest[0].id > max(last_change, whole_after or 0):
            return False
        if must_restart := not is_begun or any(change.is_removal for change in oldest):
            seen = connection.execute(pending).all()
        else:
            taken, tallier = _first_runs(connection, pair, oldest)
            tallies = tallier.tallies(None)[pair]
            of_taken = bulk.among(changes.c.run_id, taken) | changes.c.run_id.is_(None)
            seen = connection.execute(pending.where(of_taken)).all()
            if must_restart := any(change.is_removal for change in seen):
                seen = connection.execute(pending).all()
    with suppress(_Overtaken), _claiming(database, pair, seen) as (connection, stored):
        outlines = summaries.decode_outlines(stored.runs or "[]")
        if must_restart:
            gone = {change.run_id for change in seen if change.is_removal}
            timed = stored.configs + summaries.drop_runs(connection, pair, gone) if stored.runs else 0
            outlines = [each for each in outlines if each.run_id not in gone]
            whole_after = _queue_every_run(connection, pair)
        elif stored.runs is None:
            raise _Overtaken
        else:
            new = tallier.outlines[pair]
            timed = stored.configs + summaries.merge(connection, pair, tallies, new)
            outlines = outlines_worth_keeping([*(o for o in outlines if o.run_id not in new), *new.values()])
            whole_after = stored.whole_after
            if (
                whole_after
                and not connection.execute(pending.where(changes.c.id <= whole_after).limit(1)).first()
            ):
                whole_after = None
        update = problem_summaries.update().where(of_pair(problem_summaries, pair))
        connection.execute(update.values(runs=json_text(outlines), configs=timed, whole_after=whole_after))
        if whole_after is None:
            decided = (
                {pair: from_summaries(connection, pair, outlines, timed, WinnerTerms())} if outlines else {}
            )
            record(connection, [pair], records_of(connection, decided))
    return True


def _first_runs(connection: Connection, pair: Pair, oldest: Sequence[Any]) -> tuple[list[int], ResultTallier]:
    """The runs of the oldest changes, as many as make one step."""
    changed = list(dict.fromkeys(change.run_id for change in oldest if change.run_id is not None))
    sizes = run_sizes(connection, [pair], changed).get(pair, {})
    taken, held = [], 0
    for run_id in changed:
        taken.append(run_id)
        if (held := held + sizes.get(run_id, 0)) >= _RESULTS_A_STEP:
            break
    return taken, ResultTallier(connection, {pair: {each: sizes[each] for each in taken if each in sizes}})


@contextmanager
def _claiming(database: Database, pair: Pair, seen: Sequence[Any]) -> Iterator[tuple[Connection, Any]]:
    """A transaction that holds the pair's row, in which the changes that were seen are deleted."""
    blank: bulk.Columns = {
        "problem_id": [pair[1]],
        "environment_id": [pair[0]],
        "configs": [0],
        "has_selected": [False],
    }
    with database.writing() as connection:
        bulk.insert(connection, problem_summaries, {**blank, "algorithms": ["[]"]}, "DO NOTHING")
        locked = problem_summaries.select().where(of_pair(problem_summaries, pair)).with_for_update()
        stored = connection.execute(locked).first()
        claim = changes.delete().where(bulk.among(changes.c.id, [change.id for change in seen]))
        if stored is None or connection.execute(claim).rowcount < len(seen):
            raise _Overtaken
        yield connection, stored


def _queue_every_run(connection: Connection, pair: Pair) -> int | None:
    """Have all the pair's runs merged, which fills the windows. Returns the last of those changes."""
    every_run = select(run_problems.c.problem_id, literal(pair[0]), run_problems.c.run_id).where(
        run_problems.c.problem_id == pair[1],
        runs.c.id == run_problems.c.run_id,
        runs.c.environment_id + sql("0") == pair[0],
    )
    connection.execute(changes.insert().from_select(["problem_id", "environment_id", "run_id"], every_run))
    last: int | None = connection.scalar(select(func.max(changes.c.id)).where(of_pair(changes, pair)))
    return last
