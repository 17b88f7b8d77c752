"""Reports of searches travel through the spool, and never hold up a result."""

import json
from contextlib import closing

import httpx
import pytest

from support.client_side import spooled_files
from support.commands import run_command
from support.faulty_proxy import LOSE_REPLY, Answer
from support.records import new_kernel, new_run, new_search, result
from tunebase._http.connection import Connection, RequestError
from tunebase._http.destination import resolve
from tunebase._model.encoding import checked_run
from tunebase._spool.backlog import SpoolUploader
from tunebase._spool.folder import spool_folder
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter

ROUTES = ("results", "searches")


def stored(url, kernel):
    query = {"kernel": kernel, "limit": 1000}
    pages = [httpx.get(f"{url}/v1/{route}", params=query, trust_env=False, verify=False) for route in ROUTES]
    return [len(page.json()["items"]) for page in pages]


@pytest.fixture
def deliver(url, proxy, tmp_path):
    """Spools searches between two results. Returns how many of each were stored, and the files left."""

    def deliver(outcomes, status=0):
        kernel, run = new_kernel(), RunLines.of(checked_run(new_run()))
        spool = SpoolWriter(tmp_path / "spool", proxy.url)
        spool.append(run, json.dumps(result(0, kernel)).encode())
        for outcome in outcomes:
            spool.append_search(json.dumps(new_search(kernel, outcome)).encode())
        spool.append(run, json.dumps(result(1, kernel)).encode())
        spool.unlock()
        run_command("sync", spool.folder, "--url", proxy.url, status=status)
        return *stored(url, kernel), len(spooled_files(spool.folder))

    return deliver


def test_many_searches_are_stored_once_though_a_reply_is_lost(proxy, deliver):
    proxy.faults += [None, LOSE_REPLY]
    assert deliver(["reused"] * 250) == (2, 250, 0)


def test_the_small_segments_of_a_reusing_job_share_a_request(url, proxy):
    kernel, run = new_kernel(), RunLines.of(checked_run(new_run()))
    spool = SpoolWriter(spool_folder(resolve(proxy.url)), proxy.url)
    for number in range(12):
        spool.append_search(json.dumps(new_search(kernel, "reused")).encode())
        if number == 9:
            spool.append(run, json.dumps(result(0, kernel)).encode())
        spool.unlock()
    proxy.faults.append(LOSE_REPLY)
    with closing(Connection(resolve(proxy.url))) as connection:
        uploader = SpoolUploader(SpoolWriter(spool.folder, proxy.url), connection)
        with pytest.raises(RequestError):
            uploader.upload_orphans()
        assert len(spooled_files()) == 12
        uploader.upload_orphans()
    assert [each.path.removeprefix("/v1/") for each in proxy.requests] == ["searches"] * 2 + list(ROUTES)
    assert (*stored(url, kernel), spooled_files()) == (1, 12, [])


def test_a_refused_search_is_set_aside_alone(deliver, tmp_path):
    assert deliver(["reused", "lost", "missed"], status=1) == (2, 2, 0)
    (refused,) = tmp_path.rglob("*.jsonl")
    assert [each["outcome"] for each in json.loads(refused.read_text())["searches"]] == ["lost"]


@pytest.mark.parametrize("status", [404, 403], ids=["an older server", "a token that only reads"])
def test_a_server_that_takes_no_searches_does_not_fill_the_spool(proxy, deliver, status):
    proxy.otherwise = lambda request: Answer(status) if request.path == "/v1/searches" else None
    assert deliver(["reused"]) == (2, 0, 0)


def test_searches_wait_while_the_url_leads_to_no_server(proxy, deliver):
    proxy.faults.append(None)
    proxy.otherwise = Answer(404)
    assert deliver(["reused"], status=1) == (2, 0, 1)
