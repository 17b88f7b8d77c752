import pytest

from support.importing import outcomes, read_file, written
from tunebase import TunebaseError
from tunebase.formats.io.flags import ColumnFlags

OWN = "Problem,Provider,OperationKind,Operation,Disposition,Status"
GEMM = f"{OWN},m,A,split_k_slices,cta_m,min_cc,Bytes,Flops,Runtime,GB/s,GFLOPs\n"
CONV = f"{OWN},conv_kind,n,c,Filter,iterator_algorithm,Bytes,Flops,Runtime,GB/s,GFLOPs\n"
REPORT = "  Problem ID: 1\n\n        Provider: \x1b[1;37mCUTLASS\x1b[0m\n   OperationKind: gemm\n"


def row(disposition="passed", status="success", runtime=0.25, provider="CUTLASS"):
    return f"1,{provider},gemm,tile,{disposition},{status},64,f16:row,2,128,80,10,20,{runtime},,\n"


def test_the_disposition_decides_the_status(tmp_path):
    expected = {
        row(): ("ok", 0.25),
        row("not_verified"): ("ok", 0.25),
        row("incorrect", runtime=0.01): ("wrong_result", None),
        row("failed"): ("failed", None),
        row("failed", "internal", 0): ("runtime_error", None),
        row("not_run", runtime=0): ("skipped", None),
        row("passed", runtime=0): ("skipped", None),
        row("passed", "misaligned_operand"): ("failed", None),
        row("not_supported", "not_supported", 0): ("failed", None),
        row("invalid_problem", "invalid_problem", 0): ("failed", None),
        row("invalid", "invalid", 0): ("failed", None),
    }
    path = written(tmp_path / "a.csv", GEMM + "".join(expected) + row("splendid"))
    read = read_file(path, columns=ColumnFlags(latency="Runtime", unit="ms"))
    assert (read.format, outcomes(read)) == ("cutlass", list(expected.values()))
    assert [result["checked"] for result in read.results[:3]] == [True, False, True]
    assert "Disposition is one of" in read.faults[-1]


def test_another_provider_is_one_config_of_the_same_problem(tmp_path):
    own, other = read_file(written(tmp_path / "a.csv", GEMM + row() + row(provider="cuBLAS"))).results
    assert own["key"] == other["key"] == {"m": 64, "A": "f16:row"}
    assert own["config"] == {"provider": "CUTLASS", "operation": "tile", "split_k_slices": 2, "cta_m": 128}
    assert other["config"] == {"provider": "cuBLAS"}


def test_moved_columns_are_refused(tmp_path):
    moved = GEMM.replace("Problem,Provider", "Provider,Problem") + row().replace("1,CUTLASS", "CUTLASS,1")
    with pytest.raises(TunebaseError, match="columns were moved"):
        read_file(written(tmp_path / "a.csv", moved))


def test_tags_keep_rows_apart(tmp_path):
    read = read_file(written(tmp_path / "a.csv", f"gpu,{GEMM}a100,{row()}h100,{row()}"))
    assert [search.tags for search in read.searches] == [{"gpu": "a100"}, {"gpu": "h100"}]
    assert len({search.origin for search in read.searches}) == 2


def test_console_output_has_a_table_for_each_kind_of_operation(tmp_path):
    conv = "1,CUTLASS,conv2d,fprop_tile,passed,success,fprop,8,3,f16:nhwc,analytic,1,2,1.250,3,4\n"
    text = f"{REPORT * 40}CSV Results:\n\n{GEMM}{row()}\n{REPORT}CSV Results:\n\n{CONV}{conv}a,b,c,d,e,f,g\n"
    read = read_file(written(tmp_path / "out.log", text))
    assert (outcomes(read), read.faults) == ([("ok", 0.25), ("ok", 1.25)], [])
    key = {"conv_kind": "fprop", "n": 8, "c": 3, "Filter": "f16:nhwc"}
    assert (read.results[1]["kernel"], read.results[1]["key"]) == ("conv2d", key)
    with pytest.raises(TunebaseError, match="--output"):
        read_file(written(tmp_path / "no_table.log", REPORT))


def test_a_respelled_header_is_refused(tmp_path):
    with pytest.raises(TunebaseError, match="operationkind for OperationKind"):
        read_file(written(tmp_path / "a.csv", GEMM.lower() + row()))
