import io
import json
import math

import pytest

from support.importing import import_into, read_file
from support.inductor_logs import CHOICES, json_lines, mm_entry, saved, table
from support.server import Server
from tunebase._client import Client
from tunebase.formats._registry import writer_for
from tunebase.formats._selection import Selection

CSV = (
    "model_name,kernel_path,kernel_name,triton_config,latency_ms\n"
    'bert,/gone/c1.py,triton_poi_add_3,"XBLOCK: 8, num_warps: 4, num_ctas: 1, maxnreg: None",0.004000\n'
    'bert,/gone/c1.py,triton_poi_add_3,"XBLOCK: 16, num_warps: 4, num_ctas: 1, maxnreg: None",inf\n'
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("inductor") / "server.db") as server:
        yield server


@pytest.fixture
def server(running):
    with Client(url=running.url) as client:
        for run in list(client.runs()):
            client.delete_run(run["run_id"])
    return running


def exported(server, to):
    file = io.BytesIO()
    with Client(url=server.url) as client:
        selection = Selection(client, {}, lambda _: None)
        writer_for(to)(selection, file)
    return file.getvalue().decode(), selection.count


def stored(server, *paths, **flags):
    report = import_into(server, *paths, **flags)
    assert report.faults == 0, report.messages
    return report.stored


def records(text):
    return sorted(json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines())


def test_real_folder_counts_each_search_once_and_comes_back_whole(server, real_data):
    folder = real_data / "logs/inductor-2.11"
    assert [stored(server, folder), stored(server, folder), stored(server, folder / "mm.json")] == [80, 0, 0]
    original = (folder / "autotuning_result_json_list.txt").read_text()
    assert records(exported(server, "inductor-jsonl")[0]) == records(original)
    original = (folder / "metric_table_kernel_autotune.csv").read_text()
    assert set(exported(server, "inductor-csv")[0].splitlines()) > set(original.splitlines())


def test_side_files_count_once(server, tmp_path):
    mm = saved(tmp_path / "mm.json", json.dumps([mm_entry()]))
    lines, console = saved(tmp_path / "lines.txt", json_lines()), saved(tmp_path / "out.log", table())
    assert [stored(server, console, mm), stored(server, lines), stored(server, lines, console, mm)] == [
        3,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("text", "cut_at", "counts"),
    [
        (CSV, 2, [1, 1, 0]),
        (json_lines() + json_lines(m=8), 2, [2, 4, 0]),
        ("".join(table() + table(m=8)), 4, [1, 5, 0]),
    ],
    ids=["csv", "lines", "console"],
)
def test_a_grown_file_adds_only_its_new_rows(server, tmp_path, text, cut_at, counts):
    versions = [text.splitlines(keepends=True)[:cut_at], text, text]
    assert [stored(server, saved(tmp_path / "log", version)) for version in versions] == counts


def test_a_replay_in_a_later_file_adds_nothing(server, tmp_path):
    logs = [
        json_lines(),
        json_lines(autotuning_time=0.001),
        table(m=8),
        table(m=8, seconds=0, first_counter=9),
    ]
    assert [stored(server, saved(tmp_path / "log", log)) for log in logs] == [3, 0, 3, 0]


def test_round_trips(server, tmp_path):
    stored(server, saved(tmp_path / "table.csv", CSV))
    assert exported(server, "inductor-csv") == (CSV, 2)
    lines = json_lines([*CHOICES, ((16, 16, 16, 1), math.inf)])
    stored(server, saved(tmp_path / "lines.txt", lines))
    assert records(exported(server, "inductor-jsonl")[0]) == records(lines)


def test_other_sources_are_exported_or_counted(server, tmp_path, capsys):
    (console := tmp_path / "out.log").write_text("".join(table()))
    own = "kernel,key.M,key.N,key.K,config.BLOCK_M,config.BLOCK_N,config.BLOCK_K,"
    own += "config.num_warps,status,latency_ms\n"
    own += "matmul,1,2,3,16,32,64,4,ok,0.5\nmatmul,1,2,3,16,32,64,8,selected,\nother,1,2,3,16,,,,ok,0.5\n"
    stored(server, console, saved(tmp_path / "own.csv", own))
    text, count = exported(server, "inductor-jsonl")
    assert (count, capsys.readouterr().err.count("Skipped 1 result:")) == (4, 2)
    again = {r["latency_ms"]: r for r in read_file(saved(tmp_path / "lines.txt", text)).results}
    assert again[0.5]["key"]["sizes"] == [[1, 3], [3, 2]]
    assert again[0.5]["config"].items() >= {"BLOCK_M": 16, "BLOCK_N": 32, "BLOCK_K": 64}.items()
    for result in read_file(console).results:
        assert [again[result["latency_ms"]][name] for name in ("key", "config")] == [
            result["key"],
            result["config"],
        ]
    text, count = exported(server, "inductor-csv")
    assert count == len(read_file(saved(tmp_path / "table.csv", text)).results) == 3
