"""A released client works against today's server, since a fleet does not upgrade at once."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from released import samples
from released.surface import ROOT
from support.commands import output_of
from support.importing import import_into, written
from support.missing import skip_except_in_ci
from support.records import new_run, new_search, result
from support.server import Server
from tunebase._model.encoding import checked_run
from tunebase._spool.lines import RunLines
from tunebase._spool.writer import SpoolWriter

RECORD = """
import sys, tunebase
recorder = tunebase.Recorder(device="NVIDIA H200", versions={"triton": "3.6.0"}, timing={"statistic": "min"})
problem = {"kernel": "scale", "key": {"n": 8}, "kernel_hash": "f990"}
recorder.log(**problem, config={"BLOCK": 32}, latency_ms=2.0)
recorder.log(**problem, config={"BLOCK": 64}, latency_ms=1.0, stage="final", samples=9, checked=True)
recorder.log(**problem, config={"BLOCK": 128}, status="crashed")
print(recorder.close(timeout=float(sys.argv[1])))
"""
# The old copy's private modules never move. These are the types that its sweeps decode answers into.
QUERY = """
import json, msgspec, tunebase
from tunebase.sweep._history import Standings, _Suggestions
problem = {"kernel": "scale", "key": {"n": 8}, "kernel_hash": "f990"}
facts = {"device": "NVIDIA H200", "versions": {"triton": "3.6.0"}, "timing": {"statistic": "min"}}
with tunebase.Client() as client:
    standings = msgspec.convert(client.standings(**problem, **facts), Standings)
    suggestions = msgspec.convert(client.suggest(**problem, **facts), _Suggestions)
    print(json.dumps({
        "statuses": sorted(each["status"] for each in client.results(key={"n": 8})),
        "runs": [each["results"] for each in client.runs()],
        "best": [each["config"] for each in client.best()],
        "winners": [each["config"] for each in client.winners(**problem, device="NVIDIA H200")],
        "sql": client.sql("SELECT count(*) FROM v_results").rows,
        "standings": [
            [each.config["BLOCK"], each.working_ms, each.finalist, each.config_hash == standings.winner]
            for each in standings.configs
        ],
        "suggested": suggestions.items[0].config,
    }))
"""


@pytest.fixture(scope="module")
def old_python(release, tmp_path_factory):
    """Runs Python with the release's client in place of today's, and returns what it printed."""
    folder = tmp_path_factory.mktemp(release.name)
    try:
        archive = subprocess.check_output(["git", "archive", release.name, "client"], cwd=ROOT)
    except (OSError, subprocess.CalledProcessError):
        skip_except_in_ci(
            f"git cannot read commit {release.name} here; a shallow clone needs `git fetch --unshallow`"
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)

    def run(url, *arguments):
        search_path = os.pathsep.join([str(folder / "client"), os.environ["PYTHONPATH"]])
        env = os.environ | {"PYTHONPATH": search_path, "TUNEBASE_URL": url}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    imported = run("", "-c", "import tunebase; print(tunebase.__file__)")
    assert imported.strip() == str(folder / "client" / "tunebase" / "__init__.py")
    return run


@pytest.fixture
def old_command(old_python, server):
    return lambda *arguments: old_python(server.url, "-m", "tunebase", *arguments)


def test_it_records_and_asks(old_python, server):
    assert old_python(server.url, "-c", RECORD, 30) == "True\n"
    assert json.loads(old_python(server.url, "-c", QUERY)) == {
        "statuses": ["crashed", "ok", "ok"],
        "runs": [3],
        "best": [{"BLOCK": 64}],
        "winners": [{"BLOCK": 64}],
        "sql": [[3]],
        "standings": [[64, 1.0, True, True], [32, 2.0, False, False], [128, None, False, False]],
        "suggested": {"BLOCK": 64},
    }


def test_it_delivers_the_results_of_a_spool_that_has_searches(old_command, server, tmp_path):
    spool, run = SpoolWriter(tmp_path / "spool", server.url), RunLines.of(checked_run(new_run()))
    for seq in range(2):
        spool.append_search(json.dumps(new_search("matmul", "reused")).encode())
        spool.append(run, json.dumps(result(seq)).encode())
    spool.unlock()
    assert "Delivered 2 new" in old_command("sync", spool.folder)
    assert server.count() == 2


def test_it_imports_lists_and_exports(old_command, server, tmp_path):
    table = tmp_path / "timings.csv"
    table.write_text(
        "kernel,device,key.M,config.BLOCK,status,latency_ms\n"
        "matmul,NVIDIA H200,512,32,ok,0.5\n"
        "matmul,NVIDIA H200,512,64,ok,0.25\n"
    )
    old_command("import", table)
    output_of("import", table, "--url", server.url)  # Today's client makes the same run id.
    assert len(server.items("results")) == 2

    assert "BLOCK=64" in old_command("best")
    (winner,) = json.loads(old_command("export", "--to", "bundle"))["winners"]
    assert (winner["key"], winner["config"], winner["latency_ms"]) == ({"M": 512}, {"BLOCK": 64}, 0.25)


def test_its_moe_files_are_not_imported_twice(old_command, server, tmp_path):
    for folder in ("vllm", "triton_3_4_0"):
        written(
            tmp_path / "moe" / folder / f"E=8,N={len(folder)},device_name=A100.json",
            {"1": {"BLOCK_SIZE_M": 16}},
        )
    old_command("import", tmp_path / "moe")
    shutil.copytree(tmp_path / "moe/triton_3_4_0", tmp_path / "moe/triton_3_1_0")
    report = import_into(server, tmp_path / "moe")
    assert (report.stored, report.already_there, report.faults) == (1, 2, 0)


def test_a_table_that_it_imported_gains_only_the_rows_that_it_missed(old_command, server, tmp_path):
    table = tmp_path / "timings.csv"
    table.write_text(
        "kernel,key.M,key.N,config.B,status,latency_ms\naverage,8,,1,ok,0.015\n"
        "modèle,8,4,1,ok,0.014\nmodèle,8,4,2,ok,0.013\nmodèle,8,4,3,ok,0.012\nmodèle,8,4,4,ok,0.01",
        encoding="cp1252",
    )
    old_command("import", table)
    assert len(server.items("results")) == 3
    output_of("import", table, "--url", server.url)
    stored = sorted((each["latency_ms"], each["kernel"]) for each in server.items("results"))
    assert stored == [*((ms, "modèle") for ms in (0.01, 0.012, 0.013, 0.014)), (0.015, "average")]


def test_it_captures_a_search_and_reuses_the_winner(old_command):
    assert old_command("run", *samples.tune(3, 1, 2)) == "32\n"
    assert old_command("run", "--reuse", *samples.tune(3, 2, 1)) == "32\n"


def test_it_writes_a_pick_file_from_todays_rule(old_command, server, tmp_path):
    server.post(new_run(), samples.timings_to_fit())
    old_command("heuristic", "--kernel", "fitted", "--rule", "learned", "--out", tmp_path / "pick.py")
    assert runpy.run_path(tmp_path / "pick.py")["pick"](M=256) == {"BLOCK": 32}


def test_what_it_left_in_the_spool_is_found_after_an_upgrade(old_python, tmp_path):
    with closing(Server(tmp_path / "late.db")) as server:
        assert old_python(server.url, "-c", RECORD, 0) == "False\n"
        server.start()
        output_of("sync", "--url", server.url)
        assert len(server.items("results")) == 3
