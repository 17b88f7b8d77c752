"""Nothing is lost and nothing counts twice, whatever the server and the network do."""

import json
import secrets
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from support.client_side import log, run_job, spooled_files, stored_seqs, wait_until
from support.commands import run_command
from support.faulty_proxy import LOSE_REPLY, LOSE_REQUEST, STALL, Answer
from tunebase import Client, Recorder, TunebaseError
from tunebase._http.local_server import local_server
from tunebase._http.retry import retry_delay
from tunebase._spool.folder import spool_root


def set_aside():
    return [
        json.loads(line) for path in spool_root().rglob("*.jsonl") for line in path.read_text().splitlines()
    ]


@pytest.mark.parametrize(
    "fault",
    [Answer(500), Answer(502, b"<html>"), Answer(429), LOSE_REQUEST, LOSE_REPLY],
    ids=["500", "gateway page", "429", "lost request", "lost reply"],
)
def test_a_failed_post_is_tried_again(url, proxy, fault):
    proxy.faults.extend([fault, fault])
    with Recorder(proxy.url) as recorder:
        log(recorder, 50)
        assert recorder.close(timeout=60)
    assert len(proxy.requests) >= 3
    assert stored_seqs(url, recorder.run_id) == list(range(50))
    assert (spooled_files(), set_aside()) == ([], [])


def test_a_slow_server_holds_up_neither_log_nor_close(url, proxy, caplog):
    proxy.otherwise = STALL
    recorder = Recorder(proxy.url)
    log(recorder, 1)
    wait_until(lambda: proxy.requests)
    log(recorder, 99)
    assert not recorder.close(timeout=0.1)
    assert f"tunebase sync --url {proxy.url}" in caplog.text
    assert stored_seqs(url, recorder.run_id) == []

    proxy.resume()
    wait_until(lambda: not spooled_files())
    assert stored_seqs(url, recorder.run_id) == list(range(100))


def test_a_server_killed_in_mid_stream_gets_everything_once(any_server):
    with Recorder(any_server.url) as recorder:
        log(recorder, 12_000)
        wait_until(any_server.count)
        any_server.kill()
        log(recorder, 500)
        assert not recorder.flush(timeout=0.3)
        any_server.start()
        assert recorder.close(timeout=120)
    assert any_server.count() == 12_500
    assert stored_seqs(any_server.url, recorder.run_id) == list(range(12_500))


def test_retry_after_is_honoured_even_while_flushing(url, proxy):
    proxy.faults.append(Answer(429, headers={"Retry-After": "1"}))
    with Recorder(proxy.url) as recorder:
        log(recorder, 1)
        wait_until(lambda: recorder.flush(timeout=0.05))
    assert proxy.requests[1].arrived_at - proxy.requests[0].arrived_at >= 1
    assert stored_seqs(url, recorder.run_id) == [0]


def test_retry_after_may_be_a_date(proxy):
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    proxy.otherwise = Answer(503, headers={"Retry-After": later})
    with Client(proxy.url) as client, pytest.raises(TunebaseError) as raised:
        client.sql("select 1")
    assert 300 < raised.value.retry_after_s <= 600


def test_delays_grow_to_a_cap_and_are_jittered():
    first, fifth, late = (
        {retry_delay(failures, OSError()).total_s for _ in range(20)} for failures in (1, 5, 10_000)
    )
    assert max(first) < min(fifth) <= max(fifth) < min(late) <= max(late) <= 30
    assert len(first) == len(late) == 20


def test_a_batch_that_is_too_large_is_split(url, proxy):
    proxy.otherwise = lambda request: Answer(413, b"too large") if len(request.body) > 1000 else None
    with Recorder(proxy.url) as recorder:
        log(recorder, 20)
        recorder.log(kernel="k", key={"blob": secrets.token_hex(1000)}, config={}, latency_ms=1)
        assert recorder.close(timeout=60)
    assert stored_seqs(url, recorder.run_id) == list(range(20))
    [entry] = set_aside()
    assert (entry["results"][0]["seq"], "413" in entry["reason"]) == (20, True)


def test_a_conflict_is_reported_and_overwrites_nothing(url, caplog):
    earlier = {"seq": 1, "kernel": "other", "key": {}, "config": {}, "status": "ok", "latency_ms": 7}
    with Recorder(url) as recorder, Client(url) as client:
        client.post({"id": recorder.run_id}, [earlier])
        log(recorder, 3)
        assert recorder.flush()
        kernels = {result["seq"]: result["kernel"] for result in client.results(run=recorder.run_id)}
    assert kernels == {0: "matmul", 1: "other", 2: "matmul"}
    [entry] = set_aside()
    assert entry["results"][0].items() >= {"seq": 1, "kernel": "matmul"}.items()
    assert "different result" in entry["reason"]
    assert "different result" in caplog.text


@pytest.mark.parametrize("fault", [Answer(200, b"<html>Sign in"), Answer(404), Answer(301), Answer(400)])
def test_an_answer_from_something_else_keeps_everything(url, proxy, fault):
    proxy.otherwise = fault
    with Recorder(proxy.url) as recorder:
        log(recorder, 5)
        assert not recorder.flush(timeout=60)
        assert spooled_files()
        proxy.otherwise = None
        assert recorder.flush()
    assert stored_seqs(url, recorder.run_id) == list(range(5))


def test_a_wrong_token_keeps_everything_and_is_written_nowhere(tmp_path):
    wrong = secrets.token_urlsafe()
    with local_server(str(tmp_path / "locked.db")) as (url, token):
        script = """
            with tunebase.Recorder(sys.argv[1], token=sys.argv[2]) as recorder:
                log(recorder, 5)
                print(recorder)
        """
        job = run_job(script, url, wrong)
        refused = run_command("sync", "--url", url, env={"TUNEBASE_TOKEN": wrong}, status=1)
        assert "Check TUNEBASE_TOKEN" in job.stderr
        assert "Check TUNEBASE_TOKEN" in refused.stderr
        files = [f"{path} {path.read_text()}" for path in spool_root().rglob("*") if path.is_file()]
        assert wrong not in "".join([job.stdout, job.stderr, refused.stderr, *files])

        run_command("sync", "--url", url, env={"TUNEBASE_TOKEN": token})
        with Client(url, token=token) as client:
            assert len(list(client.results())) == 5


def test_a_gateway_that_quotes_the_token_is_not_repeated(proxy):
    token = secrets.token_urlsafe()
    proxy.otherwise = lambda request: Answer(403, {"detail": f"bad {request.headers['Authorization']}"})
    with Client(proxy.url, token=token) as client, pytest.raises(TunebaseError, match="bad Bearer <token>"):
        client.sql("select 1")
