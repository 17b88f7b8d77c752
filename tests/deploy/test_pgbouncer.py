"""The server behind a real PgBouncer in transaction mode."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from support.archive import export
from support.commands import error_of, output_of
from support.missing import skip_except_in_ci
from support.pgbouncer import PgBouncer, pgbouncer_program
from support.pruning import prune
from support.records import H100, new_kernel, new_run, result
from support.server import Server, query_database
from tunebase import Client
from tunebase_server.storage.db.database import Database

POOL = 2  # The server's own pools are larger.
SESSION_STATE = """
SELECT name || '=' || setting FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
UNION ALL SELECT statement FROM pg_prepared_statements
UNION ALL SELECT statement FROM pg_cursors
UNION ALL SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
"""


@pytest.fixture(scope="module", autouse=True)
def _installed():
    if pgbouncer_program() is None:
        skip_except_in_ci("PgBouncer is not installed")


@pytest.fixture(scope="module")
def pooler(postgres):
    with PgBouncer(postgres, default_pool_size=POOL) as running:
        yield running


@pytest.fixture(scope="module")
def pooled(postgres, pooler):
    """A server that has made its schema through the pooler."""
    db = pooler.url(postgres.new_database())
    left_behind(db)  # Fills the pool.
    with Server(db) as server:
        yield server


def left_behind(db, pool=POOL):
    """What other clients of the pool would inherit, on any of its connections."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(db)) for _ in range(pool)]
        return [row for client in clients for row in client.execute(SESSION_STATE)]


def test_concurrent_clients_are_served_and_leave_no_session_state(pooled):
    def work(_):
        kernel, run = new_kernel(), new_run()
        for seq in range(5):
            pooled.post(run, [result(seq, kernel, seq, 2.0)])
        many = [result(seq, kernel, seq, 1 + seq / 100) for seq in range(5, 50)]
        assert [pooled.post(run, many)["accepted"] for _ in range(2)] == [45, 0]
        assert [best["config"] for best in pooled.items("best", kernel=kernel)] == [{"BLOCK": 5}]
        asked = {"kernel": kernel, "key": {"M": 512}, "device": H100}
        found = pooled.http.post("/v1/winners", json=asked).raise_for_status().json()["items"]
        assert [winner["config"] for winner in found] == [{"BLOCK": 5}]
        answer = pooled.sql(f"select latency_ms from v_best where kernel = '{kernel}';")
        assert answer.json()["rows"] == [[1.05]]
        return kernel

    with ThreadPoolExecutor(6) as threads:
        kernel, *_ = threads.map(work, range(6))
    with Client(pooled.url) as client:
        assert len(list(client.results(kernel=kernel))) == 50
    assert left_behind(pooled.db) == []


def test_a_long_history_is_summarized_and_exported_with_one_connection(postgres, tmp_path):
    """A request that held one connection while it waited for another would never end."""
    with PgBouncer(postgres, default_pool_size=1) as one, Server(one.url(postgres.new_database())) as server:
        server.post(new_run(), [result(seq, block=seq % 50, latency_ms=1 + seq % 50) for seq in range(5001)])
        assert server.items("best")[0]["config"] == {"BLOCK": 0}
        output_of("export", "--to", "bundle", "--out", tmp_path / "bundle.json", "--url", server.url)
        assert '"BLOCK"' in (tmp_path / "bundle.json").read_text()
        output_of("export", "--to", "csv", "--out", tmp_path / "all.csv", "--url", server.url)
        assert len((tmp_path / "all.csv").read_text().splitlines()) == 5002
        for page in ("/", "/metrics", "/v1/suggest?kernel=matmul&key.M=256"):
            assert server.http.get(page).status_code == 200


def test_excluding_archiving_and_pruning_need_one_connection_and_leave_nothing_on_it(postgres, tmp_path):
    with PgBouncer(postgres, default_pool_size=1) as one, Server(one.url(postgres.new_database())) as server:
        sweep = [result(seq, block=seq, latency_ms=1.0 + seq) for seq in range(30)]
        server.post(run := new_run(), sweep)
        with Client(server.url) as client:
            assert client.exclude(run=run["id"])["results"] == 30
            assert server.items("best") == []
            client.include(run=run["id"])
        before = server.items("best")
        assert export(server, tmp_path / "archive") == 30
        assert prune(server.db) > 0
        assert server.post(run, sweep)["accepted"] == 0
        assert server.items("best") == before != []
        assert left_behind(server.db, pool=1) == []


@pytest.mark.parametrize("for_ingest", [False, True])
def test_every_commit_waits_for_the_disk(postgres, pooler, for_ingest):
    direct = postgres.new_database()
    postgres.execute(f"ALTER DATABASE {direct.rpartition('/')[2]} SET synchronous_commit = off")
    # A deferred trigger runs as part of the commit.
    for statement in (
        "CREATE TABLE commits (setting text)",
        """CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE commits SET setting = current_setting('synchronous_commit') WHERE setting IS NULL;
            RETURN NULL; END $$""",
        """CREATE CONSTRAINT TRIGGER note AFTER INSERT ON commits INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()""",
    ):
        query_database(direct, statement)
    db = pooler.url(direct)
    left_behind(db)
    with closing(Database(db)) as database:
        for _ in range(2 * POOL):
            with database.writing(for_ingest=for_ingest) as connection:
                connection.exec_driver_sql("INSERT INTO commits DEFAULT VALUES")
    assert query_database(direct, "SELECT * FROM commits") == [("on",)] * 2 * POOL
    assert left_behind(db) == []


def test_ingest_keeps_its_plans_only_without_a_pooler(postgres, pooler):
    for db, kept in ((postgres.url(), 1), (pooler.url(postgres.url()), 0)):
        with closing(Database(db)) as database, database.writing(for_ingest=True) as connection:
            for _ in range(3):
                connection.exec_driver_sql("SELECT 1")
            assert len(connection.exec_driver_sql("TABLE pg_prepared_statements").all()) == kept


def test_no_setting_or_lock_outlives_a_users_query(pooled):
    changing = "select set_config('work_mem', '1GB', false), pg_advisory_lock(7)"
    for query, status in ((changing, 200), (f"{changing}, pg_sleep(9)", 400)):
        assert pooled.sql(query, timeout_s=0.5).status_code == status
        # This waits until the lock is free.
        assert pooled.query("SELECT 1 FROM pg_advisory_xact_lock(7)") == [(1,)]
        assert pooled.sql("select current_setting('work_mem')").json()["rows"] == [["4MB"]]


def test_a_sql_login_that_the_pooler_does_not_know_can_go_around_it(postgres):
    direct = postgres.new_database()
    with PgBouncer(postgres, auth_user=None) as strict:
        db = strict.url(direct)
        with Server(db) as server:
            assert "auth_query" in server.sql("select 1").json()["detail"]
        login = output_of("db", "read-only-login", f"{direct.rpartition('/')[2]}_sql", "--db", direct)
        with Server(db, env={"TUNEBASE_SQL_DB": login.strip()}) as server:
            assert server.sql("select count(*) from v_runs").json()["rows"] == [[0]]


def test_a_pool_with_no_free_connection_is_an_outage_and_not_a_bad_query(postgres):
    direct = postgres.new_database()
    login = output_of("db", "read-only-login", f"{direct.rpartition('/')[2]}_sql", "--db", direct).strip()
    with (
        PgBouncer(postgres, default_pool_size=1, query_wait_timeout=0.3) as small,
        Server(direct, env={"TUNEBASE_SQL_DB": small.url(login)}) as server,
        psycopg.connect(small.url(login)) as other,
    ):
        other.execute("SELECT 1")
        assert server.sql("select 1").status_code == 503


def test_backup_copy_and_tokens(postgres, pooler, pooled, tmp_path, monkeypatch):
    pooled.post(new_run(), [result(0, config={"name": "矩阵\t\\N"}), result(1, status="crashed")])
    before = [pooled.items(route) for route in ("results", "best")]
    monkeypatch.setenv("PATH", f"{postgres.programs}:{os.environ['PATH']}")
    with PgBouncer(postgres, pool_mode="session", default_pool_size=POOL) as sessions:
        db = pooled.db.replace(f":{pooler.port}/", f":{sessions.port}/")
        output_of("db", "backup", tmp_path / "backup", "--db", db)

    restored, copied = postgres.new_database(), pooler.url(postgres.new_database())
    subprocess.run(["pg_restore", "--no-owner", "--dbname", restored, tmp_path / "backup"], check=True)
    output_of("db", "copy", copied, "--db", pooler.url(restored))
    token = output_of("token", "create", "fleet", "--db", copied).strip()
    with Server(copied) as server:
        server.http.headers["Authorization"] = f"Bearer {token}"
        assert [server.items(route) for route in ("results", "best")] == before
        output_of("token", "revoke", "fleet", "--db", copied)
        assert server.http.get("/v1/best").status_code == 401
    assert left_behind(copied) == left_behind(pooler.url(restored)) == []


@pytest.mark.parametrize("in_rotation", [0, 1])
def test_pg_dump_is_kept_out_of_a_transaction_pool(postgres, tmp_path, monkeypatch, in_rotation):
    """It would leave other clients with an empty search_path."""
    monkeypatch.setenv("PATH", f"{postgres.programs}:{os.environ['PATH']}")
    with PgBouncer(postgres, default_pool_size=POOL, server_round_robin=in_rotation) as shared:
        db = shared.url(postgres.new_database())
        left_behind(db)
        assert "pool_mode=session" in error_of("db", "backup", tmp_path / "backup", "--db", db)
        assert left_behind(db) == []
    assert list(tmp_path.glob("backup*")) == []


def test_a_database_that_is_replaced_behind_the_pooler_gets_no_stale_ids(postgres, pooler):
    """The server's connections to the pooler stay open, so nothing else tells it."""
    direct, other = postgres.new_database(), postgres.new_database()
    with Server(other) as server:
        server.post(new_run(), [result(0, "softmax", 32)])
    with Server(pooler.url(direct)) as server:
        server.post(new_run(), [result(0, "matmul", 64)])
        dump = subprocess.check_output([postgres.programs / "pg_dump", "--format=custom", other])
        restore = [postgres.programs / "pg_restore", "--clean", "--single-transaction", "--dbname", direct]
        subprocess.run(restore, input=dump, check=True)
        server.post(new_run(), [result(0, "matmul", 64)])
        stored = [(item["kernel"], item["config"]["BLOCK"]) for item in server.items("results")]
        assert sorted(stored) == [("matmul", 64), ("softmax", 32)]
