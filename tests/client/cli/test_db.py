import os
import subprocess
import threading

import pytest

from support.commands import error_of, output_of
from support.records import new_run, result
from support.server import Server, query_database

ROUTES = ("results", "runs", "kernels", "best")


def populate(server):
    awkward = {"z": 1.0, "seed": 2**100, "name": "矩阵"}
    rows = [
        result(0, config=awkward, latency_ms=0.1 + 0.2, checked=True, kernel_source="def matmul(): ..."),
        result(1, status="crashed", error="line one\n\tline two \\N", facts={"signal": 11}, checked=False),
        *(result(seq, "softmax", seq, measured_at="2026-01-01T00:00:00.000001Z") for seq in range(2, 500)),
    ]
    for run in (new_run(tags={"team": "a"}), new_run(device=None)):
        server.post(run, rows)


def everything(server):
    return [server.http.get(f"/v1/{route}?limit=10000").raise_for_status().text for route in ROUTES]


def test_copying_sqlite_into_postgres_changes_nothing(server, postgres):
    populate(server)
    before = everything(server)
    token = output_of("token", "create", "--db", server.db).strip()
    target = postgres.new_database()
    output_of("db", "copy", target, "--db", server.db)
    with Server(target) as copy:
        assert copy.http.get("/v1/best").status_code == 401
        copy.http.headers["Authorization"] = f"Bearer {token}"
        assert everything(copy) == before
        assert copy.post(new_run(), [result(0, "new kernel", "new config")])["accepted"] == 1
        assert copy.sql("select count(*) from v_results").json()["rows"] == [[1001]]
        assert "holds data already" in error_of("db", "copy", target, "--db", server.db)
        assert copy.count() == 1001


def test_a_backup_under_ingest_is_consistent(any_server, tmp_path, request):
    populate(any_server)
    done = threading.Event()

    def keep_posting():
        for _ in range(5000):
            if not done.is_set():
                any_server.post(new_run(), [result(seq) for seq in range(50)])

    poster = threading.Thread(target=keep_posting)
    poster.start()
    is_postgres, file = any_server.db.startswith("postgres"), tmp_path / "backup"
    programs = request.getfixturevalue("postgres").programs if is_postgres else ""
    try:
        output_of(
            "db", "backup", file, "--db", any_server.db, env={"PATH": f"{programs}:{os.environ['PATH']}"}
        )
    finally:
        done.set()
        poster.join()
    assert "exists already" in error_of("db", "backup", file, "--db", any_server.db)

    restored = str(file)
    if is_postgres:
        restored = request.getfixturevalue("postgres").new_database()
        subprocess.run([programs / "pg_restore", "--no-owner", "--dbname", restored, file], check=True)
    with Server(restored) as again:
        assert again.sql("select sum(results) from v_runs").json()["rows"] == [[again.count()]]
        assert again.count() > 1000
        assert again.items("best", kernel="softmax") == any_server.items("best", kernel="softmax")


def test_deleting_runs(server):
    populate(server)
    first, second = (run["run_id"] for run in server.items("runs"))
    assert "Nothing was deleted" in error_of("db", "delete-run", first, new_run()["id"], "--url", server.url)
    assert "at least 8 characters" in error_of("db", "delete-run", first[:3], "--url", server.url)
    assert server.count() == 1000
    output_of("db", "delete-run", first[:8], "--db", server.db)
    assert {item["run_id"] for item in server.items("results")} == {second}


def test_upgrade_makes_the_schema(any_db):
    output_of("db", "upgrade", "--db", any_db)
    assert query_database(any_db, "select count(*) from v_results") == [(0,)]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["db", "backup", "out.db", "--db", "{folder}/typo.db"], "no database"),
        (["token", "list", "--db", "{folder}/typo.db"], "no database"),
        (["token", "create", "--scope", "root", "--db", "{folder}/a.db"], "admin"),
        (["token", "create"], "TUNEBASE_URL"),
    ],
)
def test_bad_input(tmp_path, arguments, said):
    arguments = [argument.format(folder=tmp_path) for argument in arguments]
    assert said in error_of(*arguments, env={"TUNEBASE_URL": "http://127.0.0.1:1"})
    assert list(tmp_path.iterdir()) == []
