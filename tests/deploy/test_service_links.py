"""The variables that Kubernetes sets in every pod, for each Service of its namespace."""

import pytest

from support.commands import output_of
from support.records import new_run, result
from support.server import Server
from tunebase_server.settings import load_settings


def links(service, port, host="127.0.0.1"):
    prefix, address = service.upper().replace("-", "_"), f"tcp://{host}:{port}"
    variables = {
        "SERVICE_HOST": host,
        "SERVICE_PORT": port,
        "SERVICE_PORT_HTTP": port,
        "PORT": address,
        f"PORT_{port}_TCP": address,
        f"PORT_{port}_TCP_PROTO": "tcp",
        f"PORT_{port}_TCP_PORT": port,
        f"PORT_{port}_TCP_ADDR": host,
    }
    return {f"{prefix}_{name}": str(value) for name, value in variables.items()}


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_they_change_no_setting(monkeypatch, host):
    before = load_settings()
    for name, value in (links("tunebase", 80, host) | links("tunebase-db", 5432, host)).items():
        monkeypatch.setenv(name, value)
    assert load_settings() == before


def test_a_server_and_both_kinds_of_client_run_among_them(tmp_path):
    server = Server(tmp_path / "results.db")
    server.env = links("tunebase", server.port)
    with server:
        server.post(new_run(), [result(0, "softmax")])
        for destination in (("--url", server.url), ("--db", server.db)):
            assert "softmax" in output_of("best", *destination, env=server.env)


def test_a_flag_overrides_a_bad_variable_in_the_worker_too(tmp_path):
    with Server(tmp_path / "results.db", env={"TUNEBASE_PORT": "http"}) as server:
        assert server.items("runs") == []
