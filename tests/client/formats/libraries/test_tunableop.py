from uuid import uuid4

import pytest
from typer.testing import CliRunner

from support.importing import import_into, outcomes, read_file, written
from tunebase import Client, TunebaseError
from tunebase.cli import app

VALIDATORS = [
    "Validator,PT_VERSION,2.8.1",
    "Validator,HIP_VERSION,604",
    "Validator,GCN_ARCH_NAME,gfx90a:sramecc+:xnack-",
    "Validator,ROCBLAS_VERSION,4.4.0.abc",
]
ROWS = [
    "GemmTunableOp_Half_TN,tn_64_32_16_ld_16_16_64,Gemm_Rocblas_-3,0.0125",
    "GemmStridedBatchedTunableOp_float_NN,nn_8_4_2_B_6_ld_8_2_8,Default,1.5e-05",
    "ScaledGemmTunableOp_Float8_e5m2_Float8_e5m2_Half_TN,tn_1_2_3_ld_3_3_1_rw_1_bias_None,Gemm_Hipblaslt_7,2.5",
    "GemmTunableOp_float_NT,nt_5_6_7,1204",
    "GemmTunableOp_c10::complex<float>_NT,of-a-new-form,Default,0.5",
]


def file_of(path, *lines):
    return written(path, "".join(f"{line}\n" for line in lines))


def export(server, *filters):
    arguments = ["export", "--url", server.url, "--to", "tunableop", *filters]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout.splitlines()


def own_validators():
    """An architecture that no other test has, and its lines."""
    arch = f"gfx9{uuid4().hex[:8]}"
    return arch, [line.replace("gfx90a", arch) for line in VALIDATORS]


def test_signatures_become_keys_and_validators_the_environment(tmp_path):
    extra = ["GemmTunableOp_float_NN,nn_1_1_1,Default,0,BLAS_PARAMS: { function: matmul, M: 1 }"]
    read = read_file(file_of(tmp_path / "any.csv", *VALIDATORS, *ROWS, *extra))
    assert (read.format, read.faults) == ("tunableop", [])
    assert [latency for _, latency in outcomes(read)] == [0.0125, 1.5e-05, 2.5, None, 0.5, None]
    assert {status for status, latency in outcomes(read) if latency is None} == {"selected"}
    sizes = {"m": 8, "n": 4, "k": 2, "batch": 6, "lda": 8, "ldb": 2, "ldc": 8}
    assert read.results[1]["key"] == {"dtype": "float", "transposes": "NN"} | sizes
    assert read.results[0]["config"] == {"solution": "Gemm_Rocblas_-3"}
    (search,) = read.searches
    assert search.device.name == "gfx90a"
    assert search.versions == {"torch": "2.8.1", "rocm": "6.4", "rocblas": "4.4.0.abc"}
    assert read_file(file_of(tmp_path / "cuda.csv", VALIDATORS[0], ROWS[0])).searches[0].device is None
    named = file_of(tmp_path / "named.csv", VALIDATORS[0], "Validator,CUDA_DEVICE,8.0:NVIDIA A30", ROWS[0])
    assert read_file(named).searches[0].device.name == "NVIDIA A30"


def test_mangled_lines_are_reported_and_other_files_refused(tmp_path):
    text = "\n".join(
        [*VALIDATORS, ROWS[0], ROWS[4].replace("0.5", "0,5"), ROWS[4].replace("Default,", ""), ROWS[2][:-6]]
    )
    read = read_file(written(tmp_path / "cut.csv", text))
    assert (outcomes(read), len(read.faults), sum(read.skipped.values())) == ([("ok", 0.0125)], 2, 1)
    with pytest.raises(TunebaseError, match="has not tuned"):
        read_file(file_of(tmp_path / "untuned.csv", "GemmTunableOp_float_NT,nt_5_6_7"))
    with pytest.raises(TunebaseError, match="commas"):
        read_file(file_of(tmp_path / "saved.csv", VALIDATORS[0].replace(",", ";")))


def test_a_rewritten_file_adds_its_new_rows_and_is_exported_whole(shared_server, tmp_path):
    arch, validators = own_validators()
    assert import_into(shared_server, file_of(tmp_path / "a.csv", *validators, *ROWS[:4])).stored == 4
    again = import_into(shared_server, file_of(tmp_path / "a.csv", *validators[::-1], *ROWS[::-1], ROWS[0]))
    assert (again.stored, again.already_there, again.messages) == (1, 4, [])
    with Client(shared_server.url) as client:
        assert len(list(client.runs(device=arch))) == 1
    assert export(shared_server, "--device", arch) == [*validators, *sorted(ROWS)]


@pytest.mark.parametrize(("torch", "flag"), [("2.9.0", "--environment"), ("2.8.2", "--kernel-hash")])
def test_a_file_never_mixes_builds(shared_server, tmp_path, torch, flag):
    arch, validators = own_validators()
    other = [line.replace("2.8.1", torch) for line in validators]
    both = file_of(tmp_path / "joined.csv", *validators, ROWS[0], *other, ROWS[0], ROWS[1])
    assert import_into(shared_server, both).stored == 3
    with pytest.raises(TunebaseError, match=flag):
        export(shared_server, "--device", arch)
    revisions = [result["kernel_hash"] for result in read_file(both).results]
    assert export(shared_server, "--kernel-hash", revisions[0]) == [*validators, ROWS[0]]
    assert export(shared_server, "--kernel-hash", revisions[-1]) == [*other, ROWS[1], ROWS[0]]


def test_rows_without_validators_are_not_exported(shared_server, tmp_path):
    device = f"GPU {uuid4().hex}"
    assert import_into(shared_server, file_of(tmp_path / "pasted.txt", ROWS[0]), device=device).stored == 1
    with pytest.raises(TunebaseError, match="PT_VERSION"):
        export(shared_server, "--device", device)


def test_a_damaged_first_validator_is_no_title(tmp_path):
    read = read_file(file_of(tmp_path / "a.csv", VALIDATORS[0].upper(), *VALIDATORS[1:], ROWS[0]))
    assert ["a.csv:1: " in fault for fault in read.faults] == [True]
