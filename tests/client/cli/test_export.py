import csv
import gzip
import io
import json

import pyarrow.parquet
import pytest

from support.commands import error_of, output_of, tunebase
from support.records import H100, new_kernel, new_run, result


@pytest.fixture(scope="module")
def exported(shared_server):
    """The arguments that select 2,501 results, of which the last has members that no other has."""
    kernel = new_kernel()
    last = result(
        2500,
        kernel,
        key={"M": 2.5, "dtype": "fp16"},
        config={"BLOCK": 2**70, "tiles": [1, 2], "mode": "=1+1", "text": "64", "shift": -1, "on": True},
        status="compile_error",
        error="=HYPERLINK(1)\nsecond line",
        measured_at="2026-01-02T03:04:05.678901Z",
    )
    rows = [result(seq, kernel, seq, latency_ms=0.1 + 0.2) for seq in range(2500)]
    shared_server.post(new_run(host="@host", algorithm="random"), [*rows, last])
    shared_server.post(new_run(), [result(0, new_kernel())])
    return ["--url", shared_server.url, "--kernel", kernel]


def test_csv_is_the_projects_table_and_runs_no_formula(exported):
    rows = list(csv.DictReader(io.StringIO(output_of("export", "--to", "csv", *exported))))
    assert len(rows) == 2501
    first = {
        "device": H100,
        "key.M": "512",
        "config.BLOCK": "0",
        "config.mode": "",
        "versions.triton": "3.6.0",
    }
    assert rows[0].items() >= (first | {"latency_ms": repr(0.1 + 0.2), "algorithm": "random"}).items()
    cells = {
        "host": "'@host",
        "error": "'=HYPERLINK(1)\nsecond line",
        "config.mode": '"=1+1"',
        "config.text": '"64"',
        "config.shift": "-1",
        "config.tiles": "[1,2]",
        "config.on": "true",
        "key.dtype": "fp16",
        "latency_ms": "",
    }
    assert rows[-1].items() >= cells.items()


def test_jsonl_filtered_and_gzipped(exported, tmp_path):
    file = tmp_path / "out.jsonl.gz"
    output_of("export", "--to", "jsonl", "--out", file, "--status", "compile_error", *exported)
    (row,) = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    assert (row["config.BLOCK"], row["config.tiles"], row["config.mode"]) == (2**70, [1, 2], "=1+1")


def test_parquet_has_typed_columns(exported, tmp_path):
    file = tmp_path / "out.parquet"
    output_of("export", "--to", "parquet", "--out", file, *exported)
    table = pyarrow.parquet.read_table(file)
    types = {field.name: str(field.type) for field in table.schema}
    assert [types[name] for name in ("key.M", "config.shift", "config.on")] == ["double", "int64", "bool"]
    first, *_, last = table.to_pylist()
    assert (table.num_rows, first["latency_ms"], last["config.BLOCK"]) == (2501, 0.1 + 0.2, str(2**70))
    assert last["measured_at"].isoformat() == "2026-01-02T03:04:05.678901+00:00"


@pytest.mark.parametrize("to", ["helion-csv", "t4"])
def test_what_a_format_cannot_hold_is_counted(shared_server, to):
    kernel = new_kernel()
    shared_server.post(new_run(), [result(0, kernel), result(1, kernel, status="selected", latency_ms=None)])
    said = tunebase("export", "--to", to, "--url", shared_server.url, "--kernel", kernel).stderr
    assert "Skipped 1 result: " in said
    assert "Exported 1 result." in said


def test_nothing_selected_gives_a_header(exported):
    assert output_of("export", "--to", "csv", "--host", "none", *exported).startswith("kernel,device,status,")


def test_a_failed_export_leaves_the_old_file(exported, tmp_path):
    file = tmp_path / "out.csv"
    file.write_text("old")
    assert "status is one of" in error_of(
        "export", "--to", "csv", "--out", file, "--status", "good", *exported
    )
    assert "parquet" in error_of("export", "--to", "xlsx", "--out", file, *exported)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(file, "old")]
