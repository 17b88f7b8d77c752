"""`tunebase db prune`, and what a kernel's last run takes with it."""

import json
import os
import pty
import signal
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from support.client_side import wait_until
from support.commands import error_of, output_of, run_command
from support.forking import Forked
from support.records import new_kernel, new_run, new_search, result

LONG_AGO = "2020-01-01T00:00:00Z"
PRUNE = ("db", "prune", "--older-than", "90d", "--db")


def sweep(count=10, **members):
    """The first config wins."""
    members = {"measured_at": LONG_AGO} | members
    return [result(seq, block=seq, latency_ms=1.0 + seq, **members) for seq in range(count)]


@contextmanager
def started(*arguments, log, stdin):
    with log.open("w") as file:
        process = Forked(arguments, stdin=stdin, stdout=file, stderr=file, env=os.environ)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.kill(process.pid, signal.SIGKILL)
        process.wait()


def test_only_the_old_results_of_losers_go(any_server):
    lately = (datetime.now(UTC) - timedelta(days=89)).isoformat()
    staying = {
        "winner": {"latency_ms": 1.0, "spread_ms": 0.1, "samples": 5},
        "tie": {"latency_ms": 1.001, "spread_ms": 0.1, "samples": 5},
        "wrong": {"status": "wrong_result"},
        "crashed": {"status": "crashed"},
        "timeout": {"status": "timeout"},
        "baseline": {"baseline": "config"},
        "selected": {"status": "selected"},
        "unfinished": {"status": "unfinished"},
        "banned": {},
        "measured lately": {"measured_at": lately},
        "arrived lately": {"measured_at": None},
        "fast finalist": {"key": {"M": 1}, "stage": "final", "latency_ms": 1.0},
        "slow finalist": {"key": {"M": 1}, "stage": "final"},
    }
    going = {"slow": {}, "failed": {"status": "compile_error"}, "skipped": {"status": "skipped"}}
    rows = [
        result(seq, block=name, **{"latency_ms": 9.0, "measured_at": LONG_AGO} | members)
        for seq, (name, members) in enumerate((staying | going).items())
    ]
    run = new_run()
    any_server.post(run, rows)
    ban = {"params": {"kernel": "matmul", "config.BLOCK": "banned"}, "json": {"ruling": "ban"}}
    any_server.http.post("/v1/rulings", **ban).raise_for_status()
    (before,) = any_server.items("runs")

    told = run_command(*PRUNE, any_server.db, "--yes").stderr
    assert "This removes 3 of 15 raw results" in told
    assert "Pruned 3 results." in told
    assert [each["config"]["BLOCK"] for each in any_server.items("results")] == list(staying)
    assert any_server.items("runs") == [before | {"pruned": 3}]

    assert any_server.post(run, rows) == {"accepted": 0, "duplicates": len(rows), "conflicts": []}
    other = rows[len(staying)] | {"latency_ms": 0.5}
    assert any_server.post(run, [other])["conflicts"] == [other["seq"]]
    assert "Nothing was removed" in run_command(*PRUNE, any_server.db).stderr

    assert any_server.http.delete(f"/v1/runs/{run['id']}").json() == {"deleted_results": len(rows)}
    assert any_server.post(run, rows)["accepted"] == len(rows)


def test_it_asks_first(server, tmp_path):
    server.post(new_run(), sweep())
    assert "add --yes" in error_of(*PRUNE, server.db)
    for reply, status, left in (("n", 1, 10), ("", 1, 10), ("y", 0, 1)):
        keyboard, terminal = (os.fdopen(each, "r+b", buffering=0) for each in pty.openpty())
        with keyboard, terminal, started(*PRUNE, server.db, log=tmp_path / "log", stdin=terminal) as process:
            keyboard.write(f"{reply}\n".encode())
            assert process.wait(60) == status
        assert "9  matmul" in (tmp_path / "log").read_text().partition("Remove them?")[0]
        assert server.count() == left


@pytest.mark.parametrize("age", ["90", "-1d", "3m", "9" * 20 + "d"])
def test_a_bad_age_is_refused(age, tmp_path):
    assert "--older-than" in error_of("db", "prune", f"--older-than={age}", "--db", tmp_path / "a.db")


def test_a_file_that_is_imported_again_stays_pruned(server, tmp_path):
    lines = [f"matmul,H100,{block},ok,{block}.5" for block in range(1, 7)]
    file = tmp_path / "table.csv"
    file.write_text("\n".join(["kernel,device,config.BLOCK,status,latency_ms", *lines, ""]))
    output_of("import", file, "--url", server.url)
    output_of("db", "prune", "--older-than", "0s", "--yes", "--db", server.db)
    output_of("import", file, "--url", server.url)
    assert server.count() == 1
    assert [(run["results"], run["pruned"]) for run in server.items("runs")] == [(6, 5)]


def test_lists_and_exports_say_what_they_lack(server):
    server.post(new_run(), sweep())
    server.post(new_run(), sweep(4, kernel="softmax"))
    output_of(*PRUNE, server.db, "--yes")
    for command in (["results", "--format", "json"], ["export", "--to", "jsonl"]):
        done = run_command(*command, "--url", server.url, "--kernel", "matmul", "--status", "ok")
        assert "9 pruned results" in done.stderr
        assert json.loads(done.stdout)
    assert "12 pruned results" in run_command("results", "--url", server.url).stderr
    assert "pruned" not in run_command("results", "--url", server.url, "--since", "7d").stderr
    assert "pruned" not in run_command("export", "--to", "bundle", "--url", server.url).stderr


@contextmanager
def stalling(server, host):
    """Stall the transaction that prunes this host's run at its last statement. Yields a test for that."""
    trigger = f"CREATE TRIGGER stall BEFORE UPDATE OF pruned ON runs FOR EACH ROW WHEN (NEW.host = '{host}')"
    if server.db.startswith("postgres"):
        with psycopg.connect(server.db, autocommit=True) as connection:
            body = "BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END"
            connection.execute(f"CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
            connection.execute(f"{trigger} EXECUTE FUNCTION stall(); SELECT pg_advisory_lock(1)")
            yield lambda: server.query("SELECT 1 FROM pg_locks WHERE objid = 1 AND NOT granted")
        server.query("DROP FUNCTION stall CASCADE")
        return

    def is_locked():
        with closing(sqlite3.connect(server.db, timeout=0.1)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT x FROM n"
    server.query(f"{trigger} BEGIN SELECT count(*) FROM ({endless}); END")
    yield is_locked
    server.query("DROP TRIGGER stall")


def test_it_survives_a_kill(any_server, tmp_path):
    # Each environment gets a transaction of its own.
    runs = [new_run(host=name, device={"name": name}) for name in ("A100", "H100", "H200")]
    for run in runs:
        any_server.post(run, sweep())
    best = any_server.items("best")

    def pruned():
        return [row[0] for row in any_server.query("SELECT pruned FROM v_runs ORDER BY host")]

    with (
        stalling(any_server, "H100") as is_stalled,
        open(os.devnull) as nothing,  # noqa: PTH123
        started(*PRUNE, any_server.db, "--yes", log=tmp_path / "log", stdin=nothing) as process,
    ):
        wait_until(lambda: pruned()[0] and is_stalled())
        if any_server.db.startswith("postgres"):  # SQLite has one writer at a time.
            assert any_server.post(runs[2], sweep())["duplicates"] == 10
    assert process.returncode == -signal.SIGKILL
    assert (pruned(), any_server.count()) == ([9, 0, 0], 21)

    assert "Pruned 18 results." in run_command(*PRUNE, any_server.db, "--yes").stderr
    assert (pruned(), any_server.count()) == ([9, 9, 9], 3)
    assert [any_server.post(run, sweep())["duplicates"] for run in runs] == [10, 10, 10]
    assert any_server.items("best") == best


def test_a_kernels_source_goes_with_its_last_run(shared_server):
    kernel, runs = new_kernel(), [new_run(), new_run()]
    rows = sweep(2, kernel=kernel, kernel_source="def secret(): ...")

    def stored():
        return shared_server.query(f"SELECT source FROM kernels WHERE name = '{kernel}'")[0][0]

    for run in runs:
        shared_server.post(run, rows)
    # Another process deletes them, so the server cannot know.
    for run, left in zip(runs, ("def secret(): ...", None), strict=True):
        output_of("db", "delete-run", run["id"], "--db", shared_server.db)
        assert stored() == left
    shared_server.post(runs[0], rows)
    assert stored() == "def secret(): ..."


def test_old_reports_go_but_savings_are_estimated_as_before(any_server):
    post = any_server.post_searches
    old = {"reported_at": LONG_AGO, "group": "old"}
    for seconds in 900, 900, 900, 10, 20, 30, 40, 50:
        post(new_search("matmul", "tuned", configs=8, spent_s=seconds, **old))
    post(new_search("matmul", "tuned", configs=8, spent_s=7, device={"name": "NVIDIA H200"}, **old))
    post(new_search("matmul", "reused", spent_s=1, **old), new_search("matmul", "reused", spent_s=2))

    assert "4 reports of searches" in error_of(*PRUNE, any_server.db)
    assert len(any_server.items("searches")) == 11
    assert run_command(*PRUNE, any_server.db, "--yes").stderr.endswith("Removed 4 reports of searches.\n")
    assert [each["spent_s"] for each in any_server.items("searches")] == [2, 7, 50, 40, 30, 20, 10]
    post(new_search("matmul", "reused", spent_s=2))
    assert [each["saved_s"] for each in any_server.items("searches", outcome="reused")] == [28, 28]
    for path in "/job?group=old", "/fleet/savings?window=365d":
        assert "were pruned" in any_server.http.get(path).text
    assert "were pruned" not in any_server.http.get("/fleet/savings").text
