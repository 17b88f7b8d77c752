import csv
import gzip
import io
import json
from uuid import uuid4

import pytest

from support.helion_logs import OLD_HEADER, HelionLogs
from support.importing import import_into, read_file
from support.server import Server
from tunebase import Client
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.registry import writer_for


@pytest.fixture(scope="module")
def one_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("exports") / "server.db") as running:
        yield running


def exported(server, to, model):
    file = io.BytesIO()
    with Client(server.url) as client:
        writer_for(to)(Selection(client, {"model": model}, lambda _: None), file)
    return file.getvalue().decode()


def round_trip(server, to, *paths):
    model = uuid4().hex
    assert import_into(server, *paths, model=model).faults == 0
    return exported(server, to, model)


def cells(text):
    return list(csv.reader(text.splitlines()))


def test_helion_csv_comes_back_whole(one_server, tmp_path):
    logs = HelionLogs(tmp_path / "logs")
    logs.trial(16, 0.5)
    logs.trial(32, None, "peer_compilation_fail")
    logs.row(64, "deduplicated", 0.5)
    logs.traced("rebenchmark", 16, status="ok", perf_ms=0.39)
    logs.end(16)
    logs.begin("b" * 64)
    logs.start(16)
    assert cells(round_trip(one_server, "helion-csv", tmp_path / "logs")) == cells(logs.csv.read_text())


def test_the_old_helion_header_comes_back(one_server, tmp_path):
    text = f"{OLD_HEADER}\r\n0.10,1,0,started,,0.20,Config(a=1)\r\n1.50,2,0,ok,0.250000,0.20,Config(a=1)\r\n"
    (tmp_path / "old.csv").write_text(text, newline="")
    assert round_trip(one_server, "helion-csv", tmp_path / "old.csv") == text


@pytest.mark.parametrize("name", ["logs/helion-1.6.1/run.csv", "logs/helion-0.2.4/run.csv"])
def test_real_helion_csv_comes_back_byte_for_byte(one_server, real_data, name):
    assert round_trip(one_server, "helion-csv", real_data / name).encode() == (real_data / name).read_bytes()


T4_RESULTS = [
    {
        "timestamp": "2024-01-02 03:04:05",
        "configuration": {"block": 1},
        "times": {"compilation": 918.5, "framework": 1.5, "runtimes": [1.0, 3.0]},
        "invalidity": "correct",
        "correctness": 1,
        "measurements": [
            {"name": "time", "value": 2.0, "unit": ""},
            {"name": "J", "value": [4], "unit": "J"},
        ],
        "objectives": ["time", "J"],
    },
    {"configuration": {"block": 2}, "times": {}, "invalidity": "timeout", "correctness": 0},
]


def test_t4_comes_back_whole(one_server, tmp_path):
    document = {"schema_version": "1.0.0", "metadata": {"timeunit": "ms", "by": "me"}, "results": T4_RESULTS}
    (tmp_path / "t4.json").write_text(json.dumps(document))
    back = json.loads(round_trip(one_server, "t4", tmp_path / "t4.json"))
    del back["metadata"]["tunebase"]
    assert back == document


def test_real_t4_results_come_back_whole(one_server, real_data, tmp_path):
    document = json.loads(gzip.decompress((real_data / "public/t4/convolution_A100_T4.json.gz").read_bytes()))
    document["results"] = document["results"][::10]
    (tmp_path / "t4.json").write_text(json.dumps(document))
    assert json.loads(round_trip(one_server, "t4", tmp_path / "t4.json"))["results"] == document["results"]


def test_a_kernel_tuner_cache_as_t4(one_server, tmp_path):
    entry = {"b": 1, "time": 2.0, "times": [1.0, 3.0], "compile_time": 7.5, "strategy_time": 1, "GFLOP/s": 9}
    entry["hot"] = True  # T4 has no booleans.
    (tmp_path / "cache.json").write_text(json.dumps({"tune_params_keys": ["b"], "cache": {"1": entry}}))
    (result,) = json.loads(round_trip(one_server, "t4", tmp_path / "cache.json"))["results"]
    times = {"compilation": 7.5, "compilation_time": 7.5, "search_algorithm": 1, "runtimes": [1.0, 3.0]}
    assert result["times"] == times
    measured = {each["name"]: each["value"] for each in result["measurements"]}
    assert measured == {"time": 2, "GFLOP/s": 9, "hot": "true"}


@pytest.mark.parametrize(("to", "failure"), [("helion-csv", "failed"), ("t4", "compile_error")])
def test_results_of_another_tuner_stay_apart_by_problem(one_server, tmp_path, to, failure):
    outcomes = [{"status": "ok", "latency_ms": 0.5}, {"status": "out_of_resources"}, {"status": "selected"}]
    results = [
        {"seq": 3 * size + block, "kernel": "mm", "key": {"M": size}, "config": {"B": block}} | outcome
        for size in (1, 2)
        for block, outcome in enumerate(outcomes)
    ]
    with Client(one_server.url) as client:
        client.post({"id": str(uuid4()), "model": to, "tuner": "sweep"}, results)
    (tmp_path / "out").write_text(exported(one_server, to, to))
    back = read_file(tmp_path / "out").results
    expected = [({"B": 0}, "ok", 0.5), ({"B": 1}, failure, None)] * 2
    assert [(r["config"], r["status"], r.get("latency_ms")) for r in back] == expected
    assert back[0]["key"] == back[1]["key"] != back[2]["key"]


def test_an_empty_export_is_a_valid_file(one_server):
    assert json.loads(exported(one_server, "t4", "none"))["results"] == []
    assert cells(exported(one_server, "helion-csv", "none"))[0][0] == "run_id"
