"""Work is counted in SQLite's own steps, which no machine's speed changes."""

from contextlib import closing

import pytest

from support.records import new_run, result
from support.server import Server
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.migrate import open_database
from tunebase_server.storage.listings.listing import runs_page


def listed(connection):
    return [run["results"] for run in runs_page(connection, Filters(), None, 10).items]


def viewed(connection):
    return connection.exec_driver_sql("select results from v_runs").scalars().all()


@pytest.mark.parametrize("count_results", [listed, viewed])
def test_a_runs_results_are_counted_without_being_read(tmp_path, count_results):
    db = str(tmp_path / "results.db")
    timed = [result(seq, config={"w": seq}) for seq in range(2000)]
    started = [result(2000 + w, status="unfinished", config={"w": w}) for w in (0, 1)]
    with Server(db) as server:
        server.post(new_run(), [*timed, *started, result(2002, config={"w": 0})])
    steps = []
    with closing(open_database(db)) as database, database.reading() as connection:
        connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        assert count_results(connection) == [2002]
    assert len(steps) < 2000
