"""Each released variable still has an effect. The surface only shows that it is still documented."""

import json
import os
import socket

import pytest

import tunebase
from released.surface import ROOT
from support.commands import error_of, output_of
from support.records import new_run, result
from support.server import Server

REFUSED = {
    "TUNEBASE_ADMIN_TOKEN": "short",
    "TUNEBASE_LOG_FORMAT": "wrong",
    "TUNEBASE_LOG_LEVEL": "wrong",
    "TUNEBASE_NO_AUTH": "wrong",
    "TUNEBASE_PORT": "wrong",
    "TUNEBASE_SQL_MAX_BYTES": "wrong",
    "TUNEBASE_SQL_MAX_ROWS": "wrong",
    "TUNEBASE_SQL_TIMEOUT_S": "wrong",
    "TUNEBASE_TLS_CERT": "given-alone.pem",
    "TUNEBASE_TLS_KEY": "given-alone.pem",
    "TUNEBASE_WORKERS": "wrong",
}


@pytest.fixture
def taken_port():
    """A server that is given this port ends, even if it ignores the variable under test."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield str(holder.getsockname()[1])


@pytest.mark.parametrize("name", REFUSED)
def test_a_server_setting_is_read(name, taken_port):
    error = error_of("serve", env={"TUNEBASE_PORT": taken_port, name: REFUSED[name]})
    assert name in error or REFUSED[name] in error


def test_host(taken_port):
    assert "localhost" in error_of("serve", "--port", taken_port, env={"TUNEBASE_HOST": "localhost"})


def test_sql_db(postgres):
    db = postgres.new_database()
    with Server(db, env={"TUNEBASE_SQL_DB": f"{db}_absent"}) as server:
        assert server.sql("SELECT 1").status_code != 200


def test_url_token_and_db(tmp_path):
    token = "a-token-of-some-length"
    with Server(tmp_path / "a.db", env={"TUNEBASE_ADMIN_TOKEN": token}) as server:
        server.http.headers["Authorization"] = f"Bearer {token}"
        server.post(new_run(), [result(0)])
        for env in ({"TUNEBASE_URL": server.url, "TUNEBASE_TOKEN": token}, {"TUNEBASE_DB": server.db}):
            assert len(json.loads(output_of("results", "--format", "json", env=env))) == 1


@pytest.mark.parametrize("name", ["TUNEBASE_HOME", "TUNEBASE_SPOOL"])
def test_folders(name, server, tmp_path, monkeypatch):
    monkeypatch.setenv(name, str(tmp_path / "chosen"))
    with tunebase.Recorder(server.url, device="H200", versions={}) as recorder:
        recorder.log(kernel="a", key={}, config={}, latency_ms=1)
        assert any((tmp_path / "chosen").iterdir())


def test_capture(server):
    with tunebase.capture(server.url):
        assert "TUNEBASE_CAPTURE" in os.environ


def test_publish():
    assert "${TUNEBASE_PUBLISH" in (ROOT / "docker-compose.yml").read_text()
