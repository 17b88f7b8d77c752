import json
import socket
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.commands import error_of
from support.ports import free_port
from support.postgres import PASSWORD
from support.records import new_run, result
from support.server import Server


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@pytest.mark.parametrize("workers", ["1", "2"])
def test_metrics_logs_and_a_clean_stop(tmp_path, workers):
    with Server(tmp_path / "a.db", "--workers", workers) as server:
        run = new_run()
        for seq in range(20):  # A connection each, so that they spread over the workers.
            body = {"run": run, "results": [result(seq), result(0), result(0, latency_ms=2)]}
            httpx.post(f"{server.url}/v1/results", json=body, trust_env=False, timeout=60).raise_for_status()
        server.http.get("/v1/results?limit=0")
        for outcome in ("accepted", "duplicate", "conflict"):
            assert metric(server, "tunebase_results_total", outcome=outcome) == 20
        assert metric(server, "tunebase_request_seconds_count", route="/v1/results", method="POST") >= 19
        assert metric(server, "tunebase_database_up") == 1
        assert server.stop() == 0
        entries = [json.loads(line) for line in server.log().splitlines()]
        assert (entries[0]["url"], entries[-1]["message"]) == (server.url, "stopped")
        assert [entry["route"] for entry in entries if entry.get("status") == 422] == ["/v1/results"]


def test_a_stop_lets_a_request_under_way_finish(any_server):
    body = json.dumps({"run": new_run(), "results": [result(0)]}).encode()
    head = (
        f"POST /v1/results HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection(("127.0.0.1", any_server.port), timeout=60) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        any_server.process.terminate()
        time.sleep(0.5)
        connection.sendall(body)
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    assert any_server.process.wait(60) == 0
    assert any_server.count() == 1


def test_a_start_that_cannot_work_says_why(tmp_path):
    db = tmp_path / "a.db"
    (tmp_path / "notes.txt").write_text("These are notes, and no database. " * 9)
    assert "not a database" in error_of("serve", "--db", tmp_path / "notes.txt")
    assert "does not exist" in error_of("serve", "--db", tmp_path / "no" / "a.db")
    assert "mysql" in error_of("serve", "--db", "mysql://127.0.0.1/a")
    assert "TUNEBASE_SQL_TIMEOUT_S" in error_of("serve", "--db", db, env={"TUNEBASE_SQL_TIMEOUT_S": "soon"})
    assert "cannot be read" in error_of("serve", "--db", "postgresql://127.0.0.1/a?port=x")
    down = error_of("serve", "--db", f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/a")
    assert "refused" in down
    assert PASSWORD not in down
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in error_of("serve", "--db", db, "--port", taken.getsockname()[1])
