"""What importing stores, and that it stores nothing twice."""

import gzip
import json
import uuid
from types import SimpleNamespace

import pytest

from support.commands import output_of, tunebase
from support.importing import import_into
from support.ports import free_port
from support.records import H100, new_kernel, new_run, result
from support.server import Server
from tunebase import Client
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.io.flags import ColumnFlags
from tunebase.formats.registry import writer_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("import") / "server.db") as running:
        yield running


@pytest.fixture
def table(tmp_path):
    """Writes a table that names no kernel, and shares no row with another test's."""
    problem = uuid.uuid4().hex

    def write(name, latencies):
        rows = [f"p{problem},{n},{'ok' if ms else 'started'},{ms or ''}\n" for n, ms in enumerate(latencies)]
        path = tmp_path / name
        path.write_text("".join(["key.p,config.BLOCK,status,latency_ms\n", *rows]))
        return path

    write.filter = {"key.p": f"p{problem}"}
    return write


def counts(report):
    return report.stored, report.already_there, report.faults


def test_again_resaved_and_grown(server, table, tmp_path):
    assert counts(import_into(server, table("a", [None]))) == (1, 0, 0)
    path = table("a", [None, 2, 3])
    assert counts(import_into(server, path)) == (2, 1, 0)
    other = tmp_path / "renamed.gz"
    other.write_bytes(gzip.compress(f"Title\n\n{path.read_text()}".replace("\n", "\r\n").encode("utf-16")))
    assert counts(import_into(server, other)) == (0, 3, 0)
    assert counts(import_into(server, table("a", [None, *range(2, 2501)]))) == (2497, 3, 0)
    assert counts(import_into(server, table("older", [None, 2]))) == (0, 2, 0)
    (run,) = server.items("runs", **table.filter)
    assert (run["host"], run["device"], run["versions"], run["results"]) == (None, None, None, 2500)


@pytest.mark.parametrize("shared", [[], [None], [1], [1, 2, 3]])
def test_files_that_begin_alike_stay_apart(server, table, shared):
    files = [table("a", [*shared, 5, 6]), table("b", [*shared, 7, 8, 9])]
    rows = 2 * len(shared) + 5
    assert sum(import_into(server, file).stored for file in files) == rows
    assert counts(import_into(server, *reversed(files))) == (0, rows, 0)
    winners = server.items("best", **table.filter)
    assert len({best["kernel"] for best in winners}) == len({best["environment"] for best in winners}) == 2


def test_rows_that_differ_late_are_not_lost(server, table):
    import_into(server, table("a", [*range(1, 60), 0.5]))
    other = table("b", [*range(1, 60), 0.25])
    assert counts(import_into(server, other)) == (1, 59, 0)
    assert counts(import_into(server, other)) == (0, 60, 0)


@pytest.mark.parametrize(
    "other",
    [{"kernel": "b"}, {"device": "H200"}, {"key": {"N": 1}}, {"versions": {"triton": "3.7"}}, {"host": "b"}],
)
def test_other_flags_are_told_how_to_redo(server, table, other):
    flags = {"kernel": "a", "device": H100, "versions": {"triton": "3.6"}, "host": "a"}
    import_into(server, table("a", [1, 2]), **flags)
    grown = table("a", [1, 2, 3])
    report = import_into(server, grown, **flags | other)
    (run,) = server.items("runs", **table.filter)
    assert (report.stored, report.faults, run["results"]) == (0, 1, 2)
    assert f"tunebase db delete-run {run['run_id']}" in report.messages[-1]
    server.http.delete(f"/v1/runs/{run['run_id']}")
    assert counts(import_into(server, grown, **flags | other)) == (3, 0, 0)


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_round_trip_keeps_everything(server, tmp_path, format):
    kernel = new_kernel()
    facts = {"facts": {"a": {"b": 1}}, "search_space": {"size": "9"}, "tags": {"n": 1}, "group": "g"}
    facts["shard"] = "1/2"
    timed = {
        "started_at": "2026-01-02T03:04:05Z",
        "timing": {"statistic": "min"},
        "versions": {"torch": "2.10"},
    }
    odd = result(
        7,
        kernel,
        key={"M": 1.234, "m": "1,5", "shape": {"a": [1]}},
        config={"BLOCK": 2**70, "mode": "=1+1", "text": "64", "on": True, "word": "None", "empty": ""},
        status="compile_error",
        error=' =1\r\n\x1b[31m12:00:01 "red" \n',
        source_status="'-x",
        kernel_source="def f():\n    pass\n",
        checked=False,
        facts={"nested": {"x": None}},
        measured_at="2026-01-02T03:04:05.678901Z",
    )
    run = new_run(host="@host", device={"name": H100, "uuid": "GPU-1"}, **facts, **timed)
    server.post(run, [result(3, kernel, latency_ms=0.1 + 0.2, stage="final", samples=3), odd])
    server.post({"id": str(uuid.uuid4()), "origin": "a file"}, [result(0, kernel)])

    def stored():
        routes = ("results", "runs", "kernels", "best")
        items = [item for route in routes for item in server.items(route, kernel=kernel)]
        return [{name: value for name, value in item.items() if "received" not in name} for item in items]

    before, path = stored(), tmp_path / "export"
    with Client(server.url) as client, path.open("wb") as file:
        writer_for(format)(Selection(client, {"kernel": kernel}, print), file)
        file.flush()
        assert counts(import_into(server, path)) == (0, 3, 0)
        for run in list(client.runs(kernel=kernel)):
            client.delete_run(run["run_id"])
    assert counts(import_into(server, path)) == (3, 0, 0)
    assert stored() == before


def test_a_latency_may_carry_its_columns_unit(server, table):
    assert counts(import_into(server, table("a", [0.01, 2]))) == (2, 0, 0)
    report = import_into(server, table("b", ["0.01 ms", "2ms", "3 us"]))
    assert counts(report) == (0, 2, 1)
    assert any("b:4: the latency '3 us' is not in its column's unit" in said for said in report.messages)


@pytest.mark.parametrize("recased", [str.upper, str.title])
def test_a_header_that_lost_its_case_is_refused(server, tmp_path, recased):
    (path := tmp_path / "a.csv").write_text(recased("key.M,config.num_warps,latency_ms") + "\n1,4,0.5\n")
    report = import_into(server, path)
    assert counts(report) == (0, 0, 1)
    assert "the header was capitalised" in report.messages[0]


def test_the_command_takes_folders_and_standard_input(server, table, tmp_path):
    path = table("a.csv", [1, "slow", 3])
    (tmp_path / "notes.txt").write_text("No timings here.\n")
    (tmp_path / "weights.bin").write_bytes(bytes(range(256)))
    flags = [
        "--kernel",
        "mm",
        "--device",
        H100,
        "--version",
        "torch=2.10",
        "--tag",
        "n=1",
        "--url",
        server.url,
    ]
    done = tunebase("import", tmp_path, "-", *flags, stdin=path.read_text())
    assert (done.returncode, done.stdout) == (1, "")
    for part in (
        f"{path}:3: latency_ms is not a",
        "<stdin>:3: ",
        "Skipped 2 files",
        "Stored 2 results; 2 already",
    ):
        assert part in done.stderr
    (run,) = server.items("runs", **table.filter)
    assert (run["device"], run["versions"], run["tags"]) == (H100, {"torch": "2.10"}, {"n": 1})


def test_a_named_file_must_be_a_log_but_a_glob_may_match_others(server, table, tmp_path):
    table("a.txt", [1])
    (tmp_path / "b.txt").write_text("No timings here.\n")
    assert counts(import_into(server, tmp_path / "*.txt")) == (1, 0, 0)
    assert "format is not known" in import_into(server, tmp_path / "b.txt").messages[0]
    (tmp_path / "c.log").write_text('{"tokens": 1, "time": 2.5}\n')
    assert "columns are: tokens, time" in import_into(server, tmp_path / "c.log").messages[0]


def test_with_the_server_down_results_wait_in_the_spool(server, table, tmp_path):
    files = [table("a", [1, 2]), table("b", [1, 3])]
    report = import_into(SimpleNamespace(url=f"http://127.0.0.1:{free_port()}"), *files)
    assert (report.stored, report.spooled) == (0, 4)
    output_of("sync", tmp_path / "home" / "spool", "--url", server.url)
    assert counts(import_into(server, *files)) == (0, 4, 0)


def test_the_real_matmul_sweep_needs_no_flags(server, real_data):
    assert counts(import_into(server, real_data / "sweeps" / "matmul-h100.csv.gz")) == (24_576, 0, 0)
    (run,) = server.items("runs", kernel="matmul", device=H100)
    assert (run["ok"], run["failed"], run["problems"]) == (21_120, 3_456, 64)


def test_the_public_moe_sweep_has_its_authors_winners(server, real_data):
    folder = real_data / "public" / "vllm-moe"
    columns = ColumnFlags(latency="kernel_time", unit="us", key=("num_tokens",), config=("config",))
    import_into(server, folder / "tune_log_g4small.txt.gz", kernel="moe", columns=columns)
    winners = {str(best["key"]["num_tokens"]): best["config"] for best in server.items("best", kernel="moe")}
    assert winners == json.loads((folder / "E=72,N=384,device_name=NVIDIA_H100_80GB_HBM3.json").read_text())
    assert len(winners) == 18
