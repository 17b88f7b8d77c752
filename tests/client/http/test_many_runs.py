"""Imports and spools send many runs a request, and lose none where a server or gateway refuses that."""

import json
import uuid

import pytest

from support.client_side import spooled_files, stored_seqs
from support.commands import run_command
from support.faulty_proxy import LOSE_REPLY, Answer
from support.importing import import_into, written
from support.records import new_kernel, result
from tunebase import Client

RUNS = 12


def older_server(request):
    status = {"/v1/batches": 404, "/v1/runs/facts": 405}.get(request.path)
    return Answer(status) if status else None


def small_gateway(request):
    return Answer(413) if request.path == "/v1/batches" and len(request.body) > 300 else None


def paths(proxy):
    return [request.path.partition("?")[0] for request in proxy.requests]


def table(folder, kernel):
    rows = [f"{kernel},h{run},{seq},ok,{seq + 1}\n" for run in range(RUNS) for seq in range(2)]
    return written(folder / "runs.csv", "".join(["kernel,host,config.B,status,latency_ms\n", *rows]))


def spool(folder, bad_run=None):
    ids, lines = [str(uuid.uuid4()) for _ in range(RUNS)], [{"spool": 1}]
    for number, run_id in enumerate(ids):
        lines += [{"run": {"id": run_id}}, result(0, latency_ms=-1 if number == bad_run else 1), result(1)]
    written(folder / "0001.spool", "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    return ids


def test_an_import_of_many_runs_makes_two_requests(proxy, tmp_path):
    assert import_into(proxy, table(tmp_path, new_kernel())).stored == 2 * RUNS
    assert paths(proxy) == ["/v1/runs/facts", "/v1/batches"]


@pytest.mark.parametrize("refuser", [older_server, small_gateway])
def test_an_import_falls_back_and_finds_the_same_runs(proxy, url, tmp_path, refuser):
    path = table(tmp_path, kernel := new_kernel())
    for proxy.otherwise, counts in (refuser, (2 * RUNS, 0)), (refuser, (0, 2 * RUNS)), (None, (0, 2 * RUNS)):
        report = import_into(proxy, path)
        assert (report.stored, report.already_there, report.faults) == (*counts, 0)
    assert "/v1/results" in paths(proxy)
    with Client(url) as client:
        assert [run["results"] for run in client.runs(kernel=kernel)] == [2] * RUNS


@pytest.mark.parametrize("refuser", [None, older_server, small_gateway])
def test_a_spool_sets_aside_only_its_bad_result(proxy, url, tmp_path, refuser):
    ids = spool(tmp_path / "carried", bad_run=3)
    proxy.otherwise = refuser
    run_command("sync", tmp_path / "carried", "--url", proxy.url, status=1)
    assert [stored_seqs(url, run_id) for run_id in ids] == [[1] if n == 3 else [0, 1] for n in range(RUNS)]
    assert spooled_files(tmp_path / "carried") == []
    (kept,) = (path for path in (tmp_path / "carried").rglob("*") if path.is_file() and path.stat().st_size)
    assert ids[3] in kept.read_text()
    assert refuser or paths(proxy) == ["/v1/batches", "/v1/results"]


def test_a_lost_reply_loses_and_repeats_nothing(proxy, url, tmp_path):
    ids = spool(tmp_path / "carried")
    proxy.faults.append(LOSE_REPLY)
    run_command("sync", tmp_path / "carried", "--url", proxy.url)
    assert paths(proxy) == ["/v1/batches"] * 2
    assert [stored_seqs(url, run_id) for run_id in ids] == [[0, 1]] * RUNS
