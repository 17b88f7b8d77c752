"""Columns that give the device, the kernel or the status."""

import json

import pytest

from support.commands import output_of
from support.importing import import_into, outcomes, read_file, written
from tunebase.formats.io.flags import ColumnFlags
from tunebase.formats.io.text import FormatError

TABLE = """op,gfx,M,tile,Verdict,Status,us
mm,gfx942,8,32,passed,success,9.5
mm,gfx942,8,64,incorrect,success,1.5
mm,gfx950,8,32,passed,success,7
mm,gfx950,8,64,passed,success,6.25
"""


def read_table(tmp_path, text, **named):
    columns = ColumnFlags(latency="us", unit="us", config=("tile",), **named)
    return read_file(written(tmp_path / "table", text), "jsonl" if text[0] == "{" else "csv", columns=columns)


def winners(server):
    return sorted((each["kernel"], each["device"], each["config"]["tile"]) for each in server.items("best"))


def test_each_gpu_has_its_own_correct_winner(server, tmp_path):
    flags = "--latency-column us --latency-unit us --key-column M --config-column tile"
    flags += " --device-column gfx --kernel-column op --status-column verdict"
    output_of("import", written(tmp_path / "t.csv", TABLE), "--url", server.url, *flags.split())
    assert winners(server) == [("mm", "gfx942", 32), ("mm", "gfx950", 64)]
    (wrong,) = [each for each in server.items("results") if each["status"] != "ok"]
    assert (wrong["status"], wrong["facts"]["Status"]) == ("wrong_result", "success")


def test_a_column_that_must_be_named_is_pointed_out(tmp_path):
    with pytest.raises(FormatError, match=r"gfx is both gfx942 and gfx950.*--device-column"):
        read_table(tmp_path, TABLE, status="Verdict")
    read = read_table(tmp_path, TABLE, device="gfx")
    assert outcomes(read) == [("ok", 0.0095), ("ok", 0.007), ("ok", 0.00625)]
    assert ["table:3: its Verdict is incorrect" in fault for fault in read.faults] == [True]
    with pytest.raises(FormatError, match="--kernel-column name is none of its columns: op, gfx"):
        read_table(tmp_path, TABLE, kernel="name")


@pytest.mark.parametrize(
    ("column", "cell", "status"),
    [
        ("verdict", "PASS", "ok"),
        ("verdict", "Not supported", "failed"),
        ("verdict", "not_verified", None),
        ("verdict", "no error", None),
        ("verdict", "", None),
        ("verdict", 0, None),
        ("failed", True, None),
        ("correct", True, "ok"),
        ("correct", False, "failed"),
    ],
)
def test_only_a_known_word_is_ok(tmp_path, column, cell, status):
    as_json = json.dumps({"tile": 1, column: cell, "us": 5}) + "\n"
    for text in f"tile,{column},us\n1,{cell},5\n", as_json:
        read = read_table(tmp_path, text, status=column)
        assert [result["status"] for result in read.results] == ([status] if status else [])
        assert len(read.faults) == (status is None)


def test_with_no_status_only_a_positive_time_is_ok(tmp_path):
    read = read_table(tmp_path, "tile,us\n1,-1\n2,0\n3,inf\n4,5\n")
    assert outcomes(read) == [("failed", None)] * 3 + [("ok", 0.005)]


def test_architectures_that_share_a_name_are_not_pooled(server, tmp_path):
    rows = ["gfx942,32,1", "gfx942,64,2", "gfx950,32,9", "gfx950,64,4"]
    text = "gpu.arch,config.tile,latency_ms\n" + "".join(f"{row}\n" for row in rows)
    import_into(server, written(tmp_path / "t.csv", text), device="AMD Radeon Graphics", kernel="k")
    assert winners(server) == [
        ("k", "AMD Radeon Graphics (gfx942)", 32),
        ("k", "AMD Radeon Graphics (gfx950)", 64),
    ]
