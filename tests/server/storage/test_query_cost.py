"""Work is counted in SQLite's own steps, which no machine's speed changes."""

from contextlib import closing, contextmanager

import pytest

from support.records import new_run, result
from support.server import Server
from tunebase_server.storage.db.excluded import Window
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.db.migrate import open_database
from tunebase_server.storage.listings.listing import kernels_page, runs_page
from tunebase_server.storage.listings.result_pages import results_page
from tunebase_server.storage.reports.fleet import fleet


@contextmanager
def fewer_steps_than(most, db):
    steps = []
    with closing(open_database(db)) as database, database.reading() as connection:
        connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        yield connection
    assert len(steps) < most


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
    with fewer_steps_than(2000, db) as connection:
        assert count_results(connection) == [2002]


def test_a_window_of_time_that_cuts_no_search_reads_no_result(tmp_path):
    db = str(tmp_path / "results.db")
    with Server(db) as server:
        for year in (2020, 2022):
            at = f"{year}-06-01T00:00:00Z"
            server.post(new_run(), [result(seq, block=seq, measured_at=at) for seq in range(2000)])
        server.http.post("/v1/exclusions?host=gpu-01&since=2021-01-01", json={}).raise_for_status()
    for page in (results_page, runs_page, kernels_page):
        with fewer_steps_than(2000, db) as connection:
            assert page(connection, Filters(window=Window(before_us=1)), None, 10).items == []
    with fewer_steps_than(2000, db) as connection:
        assert [gpu.results for gpu in fleet(connection, Filters()).gpus] == [2000]
