import subprocess
import sys
from pathlib import Path

from support.server import query_database

JOB = [sys.executable, Path(__file__).parents[1] / "jobs" / "fork_amid_import.py"]


def test_a_fork_while_the_sender_loads_its_http_client_loses_nothing(fleet):
    done = subprocess.run([*JOB, "httpcore", "url", fleet.url], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")
    assert sorted(result["key"]["n"] for result in fleet.items("results", model="forked")) == [1, 2]


def test_a_fork_while_the_server_loads_loses_nothing(tmp_path):
    db = str(tmp_path / "results.db")
    done = subprocess.run([*JOB, "sqlalchemy", "db", db], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")
    assert query_database(db, "SELECT key ->> 'n' FROM v_results ORDER BY 1") == [(1,), (2,)]
