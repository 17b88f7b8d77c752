"""Refreshing stale winners counts toward a query's time limit."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest

from support.records import new_run, result
from support.server import Server
from tunebase_server.errors import HttpError
from tunebase_server.routes import sql
from tunebase_server.services import Services
from tunebase_server.settings import load_settings
from tunebase_server.storage.db.migrate import open_database

WINNERS = "select latency_ms from v_best"


@pytest.fixture
def limited(any_db):
    with Server(any_db, env={"TUNEBASE_SQL_TIMEOUT_S": "1"}) as server:
        yield server


@contextmanager
def stuck_refresh(server):
    """A winner is stale, and no refresh can write until the block ends."""
    is_postgres = server.db.startswith("postgres")
    with closing(psycopg.connect(server.db) if is_postgres else sqlite3.connect(server.db, 60)) as other:
        while True:
            server.post(new_run(), [result(0, latency_ms=2.5)])
            other.execute("LOCK changes IN EXCLUSIVE MODE" if is_postgres else "BEGIN IMMEDIATE")
            if other.execute("SELECT 1 FROM changes").fetchall():
                break
            other.rollback()  # The background refresh was quicker.
        yield


def test_a_refresh_that_passes_the_limit_gets_a_clear_refusal(limited):
    limited.http.timeout = 20
    with stuck_refresh(limited), ThreadPoolExecutor(3) as threads:
        pages = [
            threads.submit(limited.http.get, path, params={"sql": WINNERS}) for path in ("/sql", "/sql.csv")
        ]
        for answer in (limited.sql(WINNERS), *(page.result() for page in pages)):
            assert answer.status_code == 400
            assert "time limit of 1 s, while the winners" in answer.text
        assert limited.sql("select count(*) > 0 from v_results").status_code == 200
    assert limited.sql(WINNERS).json()["rows"] == [[2.5]]


def test_the_query_gets_only_what_the_refresh_has_left(any_db, monkeypatch):
    endless = (
        "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n -- v_best"
    )
    # By this clock, the refresh takes all but a moment of the limit, which is longer than a test may take.
    monkeypatch.setattr(sql, "time", type("Clock", (), {"monotonic": iter([0, 399.9]).__next__}))
    settings = load_settings(db=any_db, sql_timeout_s=400)
    with (
        closing(open_database(any_db)) as database,
        closing(Services(database, settings)) as services,
        pytest.raises(HttpError, match="time limit of 400 s"),
    ):
        asyncio.run(sql.answer_sql(services, sql.SqlQuery(endless)))
