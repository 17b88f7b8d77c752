"""Choosing a destination, and reading from it."""

import uuid

import httpx
import pytest

from support.client_side import log
from tunebase import Client, Recorder, TunebaseError
from tunebase._http import connection
from tunebase._http.destination import default_db, resolve
from tunebase._spool.folder import spool_folder


def test_listings_follow_cursors_and_stop_at_a_limit(url, proxy):
    kernel = str(uuid.uuid4())
    with Recorder(url) as recorder:
        log(recorder, 1500, kernel)
    with Client(proxy.url) as client:
        assert len(list(client.results(kernel=kernel, limit=3))) == 3
        assert len(proxy.requests) == 1
        assert sorted(result["seq"] for result in client.results(kernel=kernel)) == list(range(1500))
        assert len(list(client.results(kernel=kernel, limit=1200))) == 1200
        assert [winner["config"] for winner in client.best(kernel=kernel)] == [{"BLOCK": 0}]
        assert kernel in [item["kernel"] for item in client.kernels()]
        answer = client.sql(f"select count(*) as n from v_results where kernel = '{kernel}'")
    assert (answer.columns, answer.rows, answer.truncated) == (["n"], [[1500]], False)


def test_filters_take_members_of_any_type(url):
    values = [512, "fp16", True, [1, 2], "a&b=c d"]
    with Recorder(url, tags={"try": 1}) as recorder:
        for value in values:
            recorder.log(kernel="k", key={"M": value}, config={"fast": True}, latency_ms=1)
    with Client(url) as client:
        for value in values:
            found = client.results(
                run=recorder.run_id, key={"M": value}, config={"fast": True}, tags={"try": 1}
            )
            assert [result["key"] for result in found] == [{"M": value}]
        with pytest.raises(TunebaseError, match="colour"):
            list(client.results(colour="red"))


def test_a_list_matches_any_of_its_values(url):
    with Recorder(url) as recorder:
        for kernel in "abc":
            log(recorder, 1, kernel)
    with Client(url) as client:
        assert [item["kernel"] for item in client.results(run=recorder.run_id, kernel=["a", "c"])] == [
            "a",
            "c",
        ]
        with pytest.raises(TunebaseError, match="at least one"):
            list(client.results(kernel=[]))


def test_a_query_is_timed_by_the_server_alone(url, monkeypatch):
    monkeypatch.setattr(connection, "_TIMEOUT", httpx.Timeout(60, read=0.001))
    with Client(url) as client:
        assert client.sql("select 1").rows == [[1]]


def test_post_is_idempotent(url):
    run, results = (
        {"id": uuid.uuid4()},
        [{"seq": 0, "kernel": "k", "key": {}, "config": {}, "status": "failed"}],
    )
    with Client(url) as client:
        first, second = client.post(run, results), client.post(run, results)
    assert (first.accepted, second.accepted, second.duplicates, second.conflicts) == (1, 0, 1, [])


def test_arguments_beat_variables_and_a_url_beats_a_database(monkeypatch, tmp_path):
    assert resolve().db == default_db()
    monkeypatch.setenv("TUNEBASE_DB", str(tmp_path / "a.db"))
    assert resolve().db == str(tmp_path / "a.db")
    assert resolve("http://localhost:2/").url == "http://localhost:2"
    monkeypatch.setenv("TUNEBASE_URL", "http://localhost:1")
    assert resolve().url == "http://localhost:1"
    assert (resolve(db=tmp_path / "b.db").url, resolve(db=tmp_path / "b.db").db) == (
        None,
        str(tmp_path / "b.db"),
    )


def test_each_destination_has_one_spool_and_no_secret_names_it(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    spellings = "a.db", tmp_path / "a.db", "sqlite:///a.db"
    assert len({spool_folder(resolve(db=db)) for db in spellings}) == 1
    assert spool_folder(resolve(db="a.db")) != spool_folder(resolve(db="other/a.db"))
    postgres = resolve(db="postgresql://me:p@ss/w0rd@localhost/tunes?password=w0rd")
    assert postgres.label == "postgresql://localhost/tunes"
    assert "w0rd" not in f"{postgres!r} {spool_folder(postgres)}"
    for host in "ab":
        in_query = resolve(db=f"postgresql:///tunes?password=p@w0rd&host={host}&user=me@site&sslmode=require")
        assert in_query.label == f"postgresql:///tunes?host={host}"


@pytest.mark.parametrize(
    "given",
    [
        {"url": "localhost:8750"},
        {"url": "http://localhost:port"},
        {"url": "http://"},
        {"url": ""},
        {"url": "postgresql://me:w0rd@localhost/tunes"},
        {"url": "http://me:w0rd@localhost"},
        {"url": "http://localhost", "token": "w0rd\nw0rd"},
        {"url": "http://localhost", "db": "a.db"},
        {"db": "http://localhost"},
        {"db": ":memory:"},
    ],
    ids=str,
)
def test_a_wrong_destination_is_refused_without_repeating_secrets(given):
    with pytest.raises(TunebaseError) as raised:
        Client(**given)
    assert "w0rd" not in str(raised.value)
