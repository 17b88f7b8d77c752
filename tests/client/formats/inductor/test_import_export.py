import io
import json
import math
from itertools import permutations

import pytest

from support.importing import import_into, read_file
from support.inductor_logs import CHOICES, json_lines, mm_entry, saved, table
from support.server import Server
from tunebase._api.client import Client
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.registry import writer_for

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
    return file.getvalue().decode(), selection.count, selection.skipped.total()


def stored(server, *paths, **flags):
    report = import_into(server, *paths, **flags)
    assert report.faults == 0, report.messages
    return report.stored


def records(text):
    return sorted(json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines())


def test_real_folder_counts_each_search_once_and_comes_back_whole(server, real_data):
    folder = real_data / "logs/inductor-2.11"
    assert [stored(server, folder), stored(server, folder), stored(server, folder / "mm.json")] == [83, 0, 0]
    original = (folder / "autotuning_result_json_list.txt").read_text()
    lines = records(exported(server, "inductor-jsonl")[0])
    assert [line for line in lines if "Infinity" not in line] == records(original)
    assert len(lines) == 61 + 3  # The console adds the choices that did not compile.
    original = (folder / "metric_table_kernel_autotune.csv").read_text()
    assert set(exported(server, "inductor-csv")[0].splitlines()) > set(original.splitlines())


@pytest.mark.parametrize(
    ("names", "counts"), [(["console.log", "mm.json"], [33, 31]), (["mm.json", "console.log"], [61, 3])]
)
def test_a_real_mm_json_with_no_ops_knows_its_console_log(server, real_data, names, counts):
    assert [stored(server, real_data / "logs/inductor-2.11" / name) for name in names * 2] == [*counts, 0, 0]
    assert len(server.items("best")) == 3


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


@pytest.mark.parametrize("order", list(permutations(["console", "lines", "mm"])), ids="-".join)
def test_side_files_count_once_across_commands(server, tmp_path, order):
    choices = [((16, 16, 16 * n, 4), 0.100013 - n / 1000) for n in range(1, 13)]
    console = table(choices)
    del console[-3:-1]  # Only the ten fastest are shown.
    texts = {"console": console, "lines": json_lines(choices), "mm": json.dumps([mm_entry(choices)])}
    counts = [stored(server, saved(tmp_path / name, texts[name])) for name in order * 2]
    assert counts == ([10, 2] if order[0] == "console" else [12, 0]) + [0] * 4
    assert sorted(r["config"]["BLOCK_N"] for r in server.items("results")) == list(range(16, 193, 16))
    assert [best["config"]["BLOCK_N"] for best in server.items("best")] == [192]


@pytest.mark.parametrize("kept", [[], [0]])
def test_a_csv_is_known_after_its_modules_are_gone(server, tmp_path, kept):
    text = "@pointwise(size_hints={'x': 64})\ndef triton_poi_add_3(x):\n    pass\n"
    modules = [saved(tmp_path / f"c{n}.py", text) for n in range(2)]
    header, row, _ = CSV.splitlines(keepends=True)
    rows = [header, *(row.replace("/gone/c1.py", str(module)) for module in modules)]
    assert stored(server, saved(tmp_path / "table.csv", rows)) == 2
    for module in modules[len(kept) :]:
        module.unlink()
    report = import_into(server, saved(tmp_path / "table.csv", [*rows, row]))
    assert (report.stored, report.already_there, report.faults) == (1, 2, 0)
    assert [r["key"] for r in server.items("results")] == [{"x": 64}, {"x": 64}, {}]
    assert import_into(server, tmp_path / "table.csv", key={"y": 1}).faults == 1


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
    assert exported(server, "inductor-csv") == (CSV, 2, 0)
    lines = json_lines([*CHOICES, ((16, 16, 16, 1), math.inf)])
    stored(server, saved(tmp_path / "lines.txt", lines))
    assert records(exported(server, "inductor-jsonl")[0]) == records(lines)


def test_other_sources_are_exported_or_counted(server, tmp_path):
    (console := tmp_path / "out.log").write_text("".join(table()))
    own = "kernel,key.M,key.N,key.K,config.BLOCK_M,config.BLOCK_N,config.BLOCK_K,"
    own += "config.num_warps,status,latency_ms\n"
    own += "matmul,1,2,3,16,32,64,4,ok,0.5\nmatmul,1,2,3,16,32,64,8,selected,\nother,1,2,3,16,,,,ok,0.5\n"
    stored(server, console, saved(tmp_path / "own.csv", own))
    text, count, skipped = exported(server, "inductor-jsonl")
    assert (count, skipped) == (4, 2)
    again = {r["latency_ms"]: r for r in read_file(saved(tmp_path / "lines.txt", text)).results}
    assert again[0.5]["key"]["sizes"] == [[1, 3], [3, 2]]
    assert again[0.5]["config"].items() >= {"BLOCK_M": 16, "BLOCK_N": 32, "BLOCK_K": 64}.items()
    for result in read_file(console).results:
        assert [again[result["latency_ms"]][name] for name in ("key", "config")] == [
            result["key"],
            result["config"],
        ]
    text, count, _ = exported(server, "inductor-csv")
    assert count == len(read_file(saved(tmp_path / "table.csv", text)).results) == 3
