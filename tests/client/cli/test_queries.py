"""`best`, `results`, `runs` and `sql`, as a shell runs them."""

import csv
import io
import json
import subprocess
import sys
from unittest.mock import ANY

import pytest
from typer.testing import CliRunner

from support.client_side import log
from support.commands import run_command
from support.records import new_kernel, new_run, result
from support.server import Server
from tunebase import Recorder, __version__
from tunebase.cli import app

ODD_KERNEL = "=[bold]odd\x1b[2J"
WINNER = {"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64, "GROUP_M": 8, "num_warps": 8, "num_stages": 4}


@pytest.fixture(scope="module")
def module_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("queries") / "results.db") as server:
        yield server


@pytest.fixture(scope="module")
def filled_url(module_server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNEBASE_SPOOL", str(tmp_path_factory.mktemp("spool")))
        with Recorder(module_server.url, device="NVIDIA H100", host="gpu-07", tags={"team": "a"}) as recorder:
            for size in 1024, 512:
                problem = {"kernel": "matmul", "key": {"M": size, "dtype": "fp16"}}
                recorder.log(**problem, config=WINNER, latency_ms=size / 10**5)
                recorder.log(**problem, config={"num_warps": 4}, latency_ms=size / 10**4, baseline="config")
                recorder.log(**problem, config={}, status="compile_error", error="at 1:2:\nno [such] name")
            recorder.log(kernel=ODD_KERNEL, key={}, config={}, latency_ms=1)
        with Recorder(module_server.url, device="NVIDIA H200", host="gpu-08") as recorder:
            log(recorder, 600, "many")
            assert recorder.flush(timeout=60)
    return module_server.url


@pytest.fixture
def ask(filled_url):
    return lambda *arguments, **options: run_command(*arguments, "--url", filled_url, **options)


def test_best_lists_whole_winners_in_the_order_of_their_sizes(ask):
    title, *shared, headings, _rule, small, large = ask("best", "--kernel", "matmul").stdout.splitlines()
    assert title.startswith("matmul on NVIDIA H100")
    config = " ".join(f"{name}={value}" for name, value in WINNER.items())
    assert [" ".join(line.split()) for line in shared] == [
        "all keys: dtype=fp16",
        f"all configs: {config}",
        "all winners: 1 run, 1 host; unconfirmed",
    ]
    assert headings.split() == ["M", "latency", "speed-up", "hash"]
    assert small.split() == ["512", "5.120", "µs", "10.00x", ANY]
    assert large.startswith("1024")


def test_filters_and_json(ask):
    filters = "--device", "nvidia_h100", "--key", "M=512", "--key", "dtype=fp16", "--tag", "team=a"
    [result] = json.loads(ask("results", *filters, "--config", "num_warps=8", "--format", "json").stdout)
    assert (result["config"], result["latency_ms"], result["host"]) == (WINNER, 0.00512, "gpu-07")
    assert json.loads(ask("best", "--kernel", "absent", "--format", "json").stdout) == []


def test_a_repeated_filter_matches_any_of_its_values(ask):
    filters = "--kernel", "matmul", "--kernel", "many", "--key", "M=512", "--key", "M=1024"
    winners = json.loads(ask("best", *filters, "--key", "dtype=fp16", "--format", "json").stdout)
    assert sorted(winner["key"]["M"] for winner in winners) == [512, 1024]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["runs", "--device", "100"], 0, "no device '100'. Close to it: 'NVIDIA H100'"),
        (["best", "--kernel", "matmul", "--key", "m=512"], 0, "member 'm' for matmul. Close to it: 'M'"),
        (["heuristic", "--kernel", "matmul", "--device", "h200"], 1, "no device 'h200' for matmul"),
        (["compare", "devices", "h100", "200"], 4, "no device '200'. Close to it: 'NVIDIA H200'"),
    ],
)
def test_a_filter_that_matches_nothing_gets_the_close_names(ask, arguments, status, said):
    done = ask(*arguments, status=status)
    assert done.stdout == ""
    assert said in done.stderr


def test_failures_show_their_cause(ask):
    assert ask("results", "--status", "compile_error").stdout.count("no [such] name") == 2


def test_users_text_is_no_markup_terminal_command_or_formula(ask):
    assert "=[bold]odd\\x1b[2J on" in ask("best", "--kernel", ODD_KERNEL).stdout
    [row] = csv.DictReader(io.StringIO(ask("best", "--kernel", ODD_KERNEL, "--format", "csv").stdout))
    assert (row["kernel"], row["config"]) == (f"'{ODD_KERNEL}", "{}")


def test_a_table_says_when_it_stops_and_csv_has_everything(ask):
    assert "more than these 200" in ask("results", "--kernel", "many").stderr
    assert len(ask("results", "--kernel", "many", "--format", "csv").stdout.splitlines()) == 601
    assert len(json.loads(ask("results", "--limit", "7", "--format", "json").stdout)) == 7


def test_runs_have_their_counts(ask):
    last_line = ask("runs", "--host", "gpu-07").stdout.splitlines()[-1]
    assert last_line.split()[-5:] == ["7", "2", "gpu-07", "2", "kernels"]


def test_sql(ask):
    query = "select host, count(*) as n, -1 as n from v_results group by host order by host"
    assert ask("sql", query).stdout.splitlines()[-1].split() == ["gpu-08", "600", "-1"]
    assert json.loads(ask("sql", query, "--format", "json").stdout)[0] == {
        "host": "gpu-07",
        "n": 7,
        "n_2": -1,
    }
    assert ask("sql", "-", "--format", "csv", stdin=query).stdout == "host,n,n\ngpu-07,7,-1\ngpu-08,600,-1\n"
    assert "cut the answer" in ask("sql", "select 1 from v_results a, v_results b").stderr


def test_text_outside_the_terminals_encoding_is_escaped(ask):
    assert "\\u6838" in ask("sql", "select '核' as name", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_db_flag_beats_the_url_variable(filled_url, module_server):
    found = run_command("runs", "--db", module_server.db, "--format", "json", env={"TUNEBASE_URL": "wrong"})
    assert len(json.loads(found.stdout)) == 2


def test_a_closed_pipe_is_quiet(filled_url):
    command = [sys.executable, "-m", "tunebase", "results", "--url", filled_url, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"[\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        (["best", "--key", "M"], 1, "NAME=VALUE"),
        (["best", "--format", "xml"], 2, "xml"),
        (["heuristic", "--kernel", "a", "--kernel", "b"], 2, "--kernel takes one value"),
        (["best", "--db", "a.db"], 1, "not both"),
        (["results", "--status", "fine"], 1, "status"),
        (["sql", "selec 1"], 1, "SELECT"),
        (["sync", "/no/such/folder"], 1, "not a folder"),
    ],
)
def test_bad_input_gets_one_message(ask, arguments, status, named):
    done = ask(*arguments, status=status)
    assert (done.stdout, done.stderr.count("Error: ")) == ("", 1)
    assert named in done.stderr


def test_a_mistyped_database_is_not_created(tmp_path):
    assert "no database at" in run_command("best", "--db", tmp_path / "typo.db", status=1).stderr
    assert not (tmp_path / "typo.db").exists()


def test_starting_imports_nothing_slow():
    done = run_command("--version", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout == f"tunebase {__version__}\n"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"httpx", "torch", "triton", "numpy", "sqlalchemy", "fastapi"}


def test_tables_hide_a_searchs_id_and_claim_no_unknown_count(shared_server):
    kernel, run = f"unnamed-{new_kernel()[-12:]}", new_run(facts={"reports_failures": False})
    shared_server.post(run, [result(n, kernel, n, n, key={"helion_run_id": "3f9c"}) for n in (1, 2)])

    def shown(*command):
        return CliRunner().invoke(app, [*command, "--url", shared_server.url, "--kernel", kernel]).stdout

    for command in (["best"], ["results"], ["compare", "runs"], ["explain", "--value", "BLOCK=2"]):
        table = shown(*command)
        assert "unnamed kernel" in table, command
        assert "helion_run_id" not in table, command
    assert "helion_run_id" in shown("best", "--format", "json")
    assert "not reported" in shown("runs")
