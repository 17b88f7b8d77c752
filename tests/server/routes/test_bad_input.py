import gzip
import json
import socket

import httpx
import pytest

from support.records import new_run, result
from tunebase import Client
from tunebase_server.http import bodies, intake
from tunebase_server.serving import embedded

MIB = 2**20


def post_text(api, results, run=None, **headers):
    """Python's json writes NaN and lone surrogates, as a careless client's would."""
    body = json.dumps({"run": run or new_run(), "results": results})
    return api.http.post("/v1/results", content=body, headers=headers)


def nested(levels):
    value = {"a": ']}\\"[{'}
    for _ in range(levels - 1):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("change", "member"),
    [
        ({"latency_ms": float("nan")}, "latency_ms"),
        ({"latency_ms": float("inf")}, "latency_ms"),
        ({"latency_ms": -1}, "latency_ms"),
        ({"latency_ms": 10**400}, "latency_ms"),
        ({"latency_ms": "1.0"}, "latency_ms"),
        ({"latency_ms": None}, "latency_ms"),
        ({"status": "crashed"}, "latency_ms"),
        ({"status": "fine"}, "status"),
        ({"kernel": ""}, "kernel"),
        ({"kernel": "k" * 513}, "kernel"),
        ({"key": [512]}, "key"),
        ({"config": None}, "config"),
        ({"config": nested(33)}, "config"),
        ({"samples": 2**63}, "samples"),
        ({"measured_at": "yesterday"}, "measured_at"),
        ({"measured_at": "0001-01-01T00:00:00+05:00"}, "measured_at"),
        ({"kernel_source": "é" * (MIB // 2 + 1)}, "kernel_source"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_422_names_each_bad_result_and_stores_nothing(api, kernel, change, member):
    run = new_run()
    answer = post_text(
        api, [result(10, kernel), result(11, kernel) | change, result(12, kernel) | change], run
    )
    assert answer.status_code == 422
    named = [(error["index"], error["seq"], error["member"]) for error in answer.json()["errors"]]
    assert named == [(1, 11, member), (2, 12, member)]
    assert member in answer.json()["detail"]
    assert api.items("runs", run=run["id"]) == api.items("results", kernel=kernel) == []


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b'{"run": {"id"', "not JSON"),
        (b"[]", "run"),
        (b'{"run": {"id": "seven"}, "results": []}', "run.id"),
        (b'{"run": {}, "results": []}', "run.id"),
        (b'{"run": {}}', "results"),
        (b"[" * 1_000_000, "32 levels"),
        (b'{"run": {}, "results": [{"seq": ' + b"9" * 5000 + b"}]}", "digits"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_body(api, body, said):
    answer = api.http.post("/v1/results", content=body)
    assert answer.status_code == 422
    assert said in answer.json()["detail"]


def test_everything_at_its_limit_is_stored(api, kernel):
    first = result(2**63 - 1, kernel, config=nested(32), kernel_source="x" * MIB, latency_ms=0)
    answer = post_text(api, [first, *(result(seq, kernel) for seq in range(9_999))])
    assert answer.json()["accepted"] == 10_000
    assert nested(32) in [best["config"] for best in api.items("best", kernel=kernel)]


def test_a_full_batch_of_results_as_large_as_helions_is_stored(api, kernel):
    config = {f"setting_{number}": [number, 2] for number in range(23)}
    results = [result(seq, kernel, config=config, status="skipped", latency_ms=None) for seq in range(10_000)]
    assert post_text(api, results).json()["accepted"] == 10_000


def test_too_many_results(api, kernel):
    answer = post_text(api, [result(seq, kernel) for seq in range(10_001)])
    assert answer.status_code == 413
    assert "10,000" in answer.json()["detail"]


def test_a_body_that_announces_its_size_is_refused_unread(api):
    with socket.create_connection(("127.0.0.1", api.port), timeout=60) as connection:
        connection.sendall(
            b"POST /v1/results HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_chunked_body_and_a_gzip_bomb(api):
    chunked = api.http.post("/v1/results", content=(b" " * MIB for _ in range(33)))
    bomb = gzip.compress(bytes(20 * MIB)) * 500
    exploded = api.http.post("/v1/results", content=bomb, headers={"Content-Encoding": "gzip"})
    for answer in (chunked, exploded):
        assert answer.status_code == 413
        assert "32 MiB" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [("gzip", b"{}", 400), ("gzip", gzip.compress(b"{}")[:-4], 400), ("br", b"{}", 415)],
    ids=["plain", "cut", "brotli"],
)
def test_a_wrong_encoding(api, encoding, body, status):
    answer = api.http.post("/v1/results", content=body, headers={"Content-Encoding": encoding})
    assert answer.status_code == status
    assert "gzip" in answer.json()["detail"]


def test_awkward_values_are_stored(api, kernel):
    name = f"{kernel} 矩阵🔥'\"%"
    config = {"seed": 2**200, "cap": float("inf"), "a\0b": "\udc80", "path": "C:\\u0000", kernel: 1}
    sent = result(
        0, name, key={"é": -(2**70)}, config=config, status="compile_error", error="ptxas\0 \ud800!"
    )
    run = new_run(host="gpu\0", tags={"\0": "\ud800"})
    assert post_text(api, [sent], run).json()["accepted"] == 1
    assert post_text(api, [sent], run).json()["duplicates"] == 1
    stored = {"seed": 2**200, "cap": "Infinity", "a\\x00b": "\\udc80", "path": "C:\\u0000", kernel: 1}
    (item,) = api.items("results", kernel=name, **{"config.seed": 2**200, "key.é": -(2**70)})
    assert (item["config"], item["error"], item["host"]) == (stored, "ptxas\\x00 \\ud800!", "gpu\\x00")
    assert api.sql(f"select config from v_results where run_id = '{run['id']}'").json()["rows"] == [[stored]]


def test_long_error_text_keeps_its_start_and_end(api, kernel):
    post_text(api, [result(0, kernel, status="crashed", error=f"start{'é' * 100_000}end")])
    error = api.items("results", kernel=kernel)[0]["error"]
    assert error.startswith("start")
    assert error.endswith("end")
    assert 16_000 < len(error.encode()) <= 16 * 1024


def test_a_body_of_countless_empty_objects_is_refused_unparsed(api):
    answer = post_text(api, [result(0, facts={"a": [{}] * 1_000_000})])
    assert answer.status_code == 413
    assert "1,200,000 values" in answer.json()["detail"]


@pytest.mark.parametrize("member", ["key", "config", "facts", "specialization", "tags", "search_space"])
def test_a_part_of_too_many_values_is_named(api, kernel, member):
    def post(count):
        part = {member: {"a": [7] * count}}
        run, bad = (part, {}) if member in ("tags", "search_space") else ({}, part)
        return post_text(api, [result(0, kernel), result(1, kernel) | bad], new_run(**run)), bool(run)

    answer, is_of_run = post(100_000)
    (error,) = answer.json()["errors"]
    assert answer.status_code == 422
    assert (error.get("member"), error.get("index")) == ((f"run.{member}", None) if is_of_run else (None, 1))
    assert "100,000 values" in error["message"]
    assert api.items("results", kernel=kernel) == []
    assert post(99_900)[0].json()["accepted"] == 2


@pytest.mark.parametrize("route", ["winners", "standings", "rulings", "sql"])
def test_another_routes_body_of_too_many_values(api, route):
    answer = api.http.post(f"/v1/{route}", json={"kernel": "k", "key": {"a": [7] * 100_000}})
    assert answer.status_code == 413
    assert "100,000 values" in answer.json()["detail"]


def test_a_runs_arguments_are_not_copied_to_countless_keys(api, kernel):
    run = new_run(tuner="triton", facts={"arguments": {"x": [7] * 10_000}})
    results = [result(seq, kernel, key={"M": seq}) for seq in range(1000)]
    answer = post_text(api, results, run)
    assert (answer.status_code, "4 MiB" in answer.json()["detail"]) == (413, True)
    assert api.items("runs", run=run["id"]) == []
    assert post_text(api, results[:2], run).json()["accepted"] == 2


def test_the_marks_in_a_long_text_are_no_values(api, kernel):
    text = '[1, "a\\": {' * 200_000
    assert post_text(api, [result(0, kernel, facts={"log": text})]).json()["accepted"] == 1


def test_an_upload_that_stalls_gives_its_memory_back(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "_MOST_RECEIVED_BYTES", 1000)
    with embedded(str(tmp_path / "a.db")) as (url, token):
        head = f"POST /v1/results HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: 1000\r\n\r\n"
        address = "127.0.0.1", httpx.URL(url).port
        with socket.create_connection(address, timeout=60) as stalled:
            with monkeypatch.context() as hurried:
                hurried.setattr(bodies, "_LONGEST_SILENCE_S", 0.2)
                stalled.sendall(head.encode() + b" " * 999)
                assert stalled.recv(100).startswith(b"HTTP/1.1 408")
            with Client(url, token=token) as client:
                assert client.post(new_run(), [result(0)]).accepted == 1


def test_the_latest_time_that_is_taken_can_be_read_through_sql(api, kernel):
    assert post_text(api, [result(0, kernel, measured_at="9999-12-31T23:59:59.999999Z")]).status_code == 422
    api.post(new_run(), [result(0, kernel, measured_at="9999-12-31T23:59:59Z")])
    ((moment,),) = api.sql(f"select measured_at from v_results where kernel = '{kernel}'").json()["rows"]
    assert moment.startswith("9999-12-31T23:59:59")
