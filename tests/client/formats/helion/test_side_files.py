"""However the files of one search arrive, each trial is stored once."""

import shutil
from collections import Counter
from itertools import permutations

import pytest

from support.helion_logs import HelionLogs
from support.importing import import_into
from support.server import Server
from tunebase import Client


@pytest.fixture(scope="module")
def one_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("helion") / "server.db") as running:
        yield running


@pytest.fixture
def client(one_server):
    with Client(one_server.url) as client:
        yield client
        empty(client)


@pytest.fixture
def load(one_server):
    def load(*paths, **flags):
        report = import_into(one_server, *paths, **flags)
        assert report.faults == 0, report.messages
        return report

    return load


def empty(client):
    for run in list(client.runs()):
        client.delete_run(run["run_id"])


def stored(client):
    return Counter((result["status"], result["stage"]) for result in client.results())


def finished_search(folder):
    logs = HelionLogs(folder)
    logs.trial(16, 0.51234567)
    logs.trial(32, 0.4)
    logs.trial(64, None, "error")
    logs.traced("rebenchmark", 32, status="ok", perf_ms=0.39)
    logs.end(32)
    return logs


WHOLE_SEARCH = {("ok", "screen"): 2, ("failed", "screen"): 1, ("ok", "final"): 1, ("selected", "screen"): 1}


def test_every_order(tmp_path, client, load):
    logs = finished_search(tmp_path / "logs")
    for order in [*permutations([logs.csv, logs.trace, logs.report]), (logs.meta, logs.trace)]:
        for path in (*order, logs.meta):
            load(path)
        assert stored(client) == WHOLE_SEARCH, order
        (run,) = client.runs()
        assert (run["search_space"]["size"], run["algorithm"], run["problems"]) == (96, "PatternSearch", 1)
        assert load(tmp_path / "logs").stored == 0
        empty(client)


@pytest.mark.parametrize("is_moved_first", [True, False])
@pytest.mark.parametrize("moved", ["csv", "trace"])
def test_a_file_that_was_moved_away_from_the_others(tmp_path, client, load, moved, is_moved_first):
    logs = finished_search(tmp_path / "logs")
    alone = shutil.move(getattr(logs, moved), tmp_path / "renamed.txt")
    for path in (alone, tmp_path / "logs")[:: 1 if is_moved_first else -1]:
        load(path)
    assert stored(client) == WHOLE_SEARCH
    assert [run["problems"] for run in client.runs()] == [1]


def test_a_report_from_another_folder_joins_its_run(tmp_path, client, load):
    logs = finished_search(tmp_path / "logs")
    report = shutil.move(logs.report, tmp_path / "report.json")
    load(report, logs.csv)
    assert [(run["search_space"]["size"], run["ok"]) for run in client.runs()] == [(96, 2)]


def test_a_report_with_no_log_is_one_run_with_no_results(tmp_path, client, load):
    report = shutil.move(finished_search(tmp_path / "logs").report, tmp_path / "report.json")
    load(report)
    load(report)
    assert [(run["facts"]["kernel_name"], run["results"]) for run in client.runs()] == [("add", 0)]


def test_imports_while_the_search_runs(tmp_path, client, load):
    logs = HelionLogs(tmp_path / "logs")
    logs.start(16)
    (warning,) = load(logs.csv).messages
    assert "stored as an unnamed kernel" in warning
    assert "delete-run" in warning
    assert stored(client) == {("unfinished", "screen"): 1}
    logs.row(16, "ok", 0.5)
    logs.trial(32, 0.4)
    assert load(logs.trace).stored == 3
    logs.trial(64, 0.3)
    logs.end(64)
    report = load(logs.csv)
    assert report.stored == 2
    assert stored(client) == {("ok", "screen"): 3}
    (run,) = client.runs()
    assert (run["problems"], run["device"]) == (1, "NVIDIA H100")
    assert f"delete-run {run['run_id']}" in report.messages[0]
    client.delete_run(run["run_id"])
    load(logs.csv)
    assert {result["kernel"] for result in client.results()} == {"add"}


def test_a_search_that_had_only_begun_claims_no_other(tmp_path, client, load):
    begun, other = HelionLogs(tmp_path / "begun"), HelionLogs(tmp_path / "other", "b" * 64)
    rerun = HelionLogs(tmp_path / "rerun")
    begun.start(16)
    load(begun.csv)
    other.trial(16, 0.9)
    load(other.csv)
    begun.row(16, "ok", 0.5)
    load(begun.csv)
    rerun.trial(16, 0.6)
    load(rerun.csv)
    assert [(run["results"], run["ok"]) for run in client.runs()] == [(1, 1)] * 3


def test_reruns_are_separate_runs_even_if_they_timed_alike(tmp_path, client, load):
    logs = HelionLogs(tmp_path / "logs")
    for _ in range(2):
        logs.trial(16, 0.5)
        logs.trial(32, 0.4)
        logs.end(32)
        load(tmp_path / "logs")
        logs.begin()
    assert [run["ok"] for run in client.runs()] == [2, 2]
    assert [(best["kernel"], best["runs"]) for best in client.best()] == [("add", 2)]


def test_the_device_flag_says_which_h100(tmp_path, client, load):
    load(finished_search(tmp_path / "logs").csv, device="NVIDIA H100 PCIe")
    assert [run["device"] for run in client.runs()] == ["NVIDIA H100 PCIe"]


def test_real_files(real_data, client, load):
    load(real_data / "logs/helion-1.6.1/run.trace.jsonl")
    assert load(real_data / "logs/helion-1.6.1").stored == 0
    counts = {("ok", "screen"): 132, ("failed", "screen"): 25, ("ok", "final"): 10, ("selected", "screen"): 1}
    assert stored(client) == counts
    (best,) = client.best(kernel="row_norm")
    (selected,) = client.results(status="selected")
    assert best["config"] == selected["config"]
