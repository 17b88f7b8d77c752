import asyncio
import json
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from support.commands import error_of, output_of, run_command
from support.ports import free_port
from support.records import new_run, result
from support.server import Server
from tunebase import TunebaseError
from tunebase_server.http.auth import Authorizer, is_loopback
from tunebase_server.settings import load_settings
from tunebase_server.storage.db.database import Database


def make_token(db, name, *scopes):
    return output_of("token", "create", name, "--db", db, *(f"--scope={scope}" for scope in scopes)).strip()


def statuses(server, token=None, **headers):
    """The answers to a write, three reads and a deletion."""
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    run, http = new_run(), server.http
    return [
        http.post("/v1/results", json={"run": run, "results": [result(0)]}, headers=headers).status_code,
        http.get("/v1/best", headers=headers).status_code,
        http.post("/v1/sql", json={"sql": "select 1"}, headers=headers).status_code,
        http.get("/metrics", headers=headers).status_code,
        http.delete(f"/v1/runs/{run['id']}", headers=headers).status_code,
    ]


def test_the_life_of_tokens(any_db):
    with Server(any_db, env={"TUNEBASE_LOG_LEVEL": "debug"}) as server:
        assert statuses(server) == [200] * 5
        write, read, admin = (make_token(any_db, scope, scope) for scope in ("write", "read", "admin"))
        assert statuses(server) == statuses(server, "tb_made-up") == [401] * 5
        assert statuses(server, write) == [200, 403, 403, 403, 403]
        assert statuses(server, read) == [403, 200, 200, 200, 403]
        assert statuses(server, admin, Host="tunebase.example") == [200] * 5
        assert server.http.get("/healthz").status_code == 200
        server.http.get(f"/v1/{admin}?token={admin}")

        for id_or_name in ("1", "read", "admin"):
            output_of("token", "revoke", id_or_name, "--db", any_db)
        assert statuses(server, admin) == statuses(server) == [401] * 5
        listed = output_of("token", "list", "--db", any_db, "--format", "json")
        assert [(token["scopes"], bool(token["revoked_at"])) for token in json.loads(listed)] == [
            (["write"], True),
            (["read"], True),
            (["admin"], True),
        ]
        unknown = error_of("token", "revoke", admin, "--db", any_db)
        visible = server.log() + listed + unknown + str(server.query("select * from tokens"))
        assert not any(token in visible for token in (write, read, admin))


def test_every_route_under_v1_needs_a_token(tmp_path):
    with Server(tmp_path / "a.db", env={"TUNEBASE_ADMIN_TOKEN": "a-secret-from-the-environment"}) as server:
        paths = server.http.get("/openapi.json").json()["paths"]
        routes = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
        assert {server.http.request(*route).status_code for route in routes} == {401}
        assert statuses(server, "a-secret-from-the-environment") == [200] * 5


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example", "Origin": "http://127.0.0.1.rebound.example"},
    ],
    ids=str,
)
def test_an_open_server_is_closed_to_other_sites(api, headers):
    assert statuses(api, **headers) == [403] * 5


def test_an_open_server_answers_its_own_pages(api):
    assert statuses(api, Origin=api.url) == statuses(api, Host="localhost:9000") == [200] * 5
    assert statuses(api, Host="[::1]:9000", Origin="http://[::1]:9000") == [200] * 5


def test_it_will_not_listen_beyond_loopback_without_a_token(tmp_path):
    assert "--no-auth" in error_of("serve", "--db", tmp_path / "a.db", "--host", "0.0.0.0", "--port", "0")
    assert [is_loopback(host) for host in ("localhost", "::1", "127.0.0.2", "", "::")] == [True] * 3 + [
        False
    ] * 2


def test_no_auth_answers_any_host_name_but_no_other_origin(tmp_path):
    with Server(tmp_path / "a.db", "--no-auth") as server:
        assert statuses(server, Host="tunebase.example") == [200] * 5
        assert statuses(server, Host="tunebase.example", Origin="https://other.example") == [403] * 5


def test_tls(tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    server = Server(tmp_path / "a.db", env={"TUNEBASE_TLS_CERT": cert, "TUNEBASE_TLS_KEY": key})
    url = server.url.replace("http", "https")
    server.http = httpx.Client(base_url=url, verify=ssl.create_default_context(cafile=cert), trust_env=False)
    with server:
        server.post(new_run(), [result(0)])
        assert "matmul" in output_of("best", "--url", url, env={"SSL_CERT_FILE": cert})
        assert "certificate" in error_of("best", "--url", url).lower()
    Path(key).unlink()
    assert "TLS" in error_of("serve", env=server.env)


def test_callers_share_one_failed_look_at_the_tokens_and_learn_nothing_from_it(caplog):
    db = f"postgresql://me@127.0.0.1:{free_port()}/a"

    async def five_at_once():
        authorizer = Authorizer(Database(db), load_settings(db=db))
        return await asyncio.gather(
            *(authorizer.check(None, "read") for _ in range(5)), return_exceptions=True
        )

    errors = asyncio.run(five_at_once())
    assert [(error.status, str(error)) for error in errors] == [(503, "The database does not answer.")] * 5
    (logged,) = caplog.records
    assert "127.0.0.1" in logged.reason


def test_spaces_do_not_make_an_admin_token_long_enough(monkeypatch):
    monkeypatch.setenv("TUNEBASE_ADMIN_TOKEN", " " * 16)
    with pytest.raises(TunebaseError, match="TUNEBASE_ADMIN_TOKEN"):
        load_settings()


def test_a_new_token_names_its_database(tmp_path):
    assert str(tmp_path / "home" / "tunebase.db") in run_command("token", "create").stderr


@pytest.mark.parametrize("password", ["pa@w0rd", "p@ss/w0rd"])
def test_an_unescaped_password_is_not_taken_for_a_host(password):
    with pytest.raises(TunebaseError, match="%40") as raised:
        Database(f"postgresql://me:{password}@localhost/a")
    assert "w0rd" not in str(raised.value)
