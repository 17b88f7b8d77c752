import pytest

from support.importing import import_into, outcomes, read_file, written
from tunebase import TunebaseError
from tunebase.formats.io.flags import ColumnFlags

HEADER = "gfx,cu_num,B,M,N,K,kernelId,splitK,us,kernelName,tflops,errRatio\n"
ROWS = [
    "gfx942,304,2,8,64,32,3.0,0,5.4049,tile_a,1.5,0.08\n",
    "gfx942,80,2,8,64,32,4,1,7.25,tile_b,1.1,0.0\n",
    "gfx942,304,2,16,64,32,-1,0,-1,None,0,1.0\n",
    "gfx942,304,2,32,64,32,5,0,inf,tile_c,0,0.0\n",
    "gfx942,304,2,64,64,32,5,0,0,tile_c,0,0.0\n",
]


def test_each_gpu_is_a_run_and_bad_times_are_failures(tmp_path):
    path = written(tmp_path / "llama_a8w8_tuned_batched_gemm_tp2.csv", HEADER + "".join(ROWS))
    read = read_file(path, columns=ColumnFlags(latency="us"))
    (note,) = read.faults
    assert read.format == "aiter"
    assert "column flags are not used" in note
    assert [search.device.name for search in read.searches] == ["gfx942 (304 CUs)", "gfx942 (80 CUs)"]
    assert read.searches[0].default_kernel == "a8w8_batched_gemm"
    assert outcomes(read) == [("ok", 0.0054049), ("ok", 0.00725), *[("failed", None)] * 2, ("selected", None)]
    assert read.results[0]["key"] == {"B": 2, "M": 8, "N": 64, "K": 32}
    assert read.results[0]["config"] == {"kernelId": 3, "splitK": 0, "kernelName": "tile_a"}


def test_column_flags_stand_where_they_do_no_harm(tmp_path):
    path = written(tmp_path / "one_gpu.csv", HEADER + ROWS[0])
    assert read_file(path, columns=ColumnFlags(latency="us", unit="us", config=("kernelId",))).format == "csv"


def test_an_inexact_candidate_does_not_win(tmp_path):
    path = written(tmp_path / "profile.csv", HEADER + ROWS[0] + ROWS[1].replace(",80,", ",304,"))
    assert outcomes(read_file(path)) == [("ok", 0.00725), ("wrong_result", None)]


def test_moe_stages_are_facts(tmp_path):
    text = (
        "cu_num,token,model_dim,inter_dim,use_g1u1,block_m,us1,kernelName1,err1,us,run_1stage,_tag\n"
        "80,4,512,256,1,32,10.5,first,0.3%,20.5,0,\n"
    )
    read = read_file(written(tmp_path / "mine.csv", text))
    (result,), (search,) = read.results, read.searches
    assert (search.default_kernel, search.device.name) == ("fmoe", "AMD GPU (80 CUs)")
    assert result["key"] == {"token": 4, "model_dim": 512, "inter_dim": 256, "use_g1u1": 1}
    assert result["config"] == {"block_m": 32, "kernelName1": "first", "run_1stage": 0}
    assert (result["latency_ms"], result["facts"]) == (0.0205, {"us1": 10.5, "err1": "0.3%"})
    by_hand = written(tmp_path / "by_hand.csv", text.replace(",us,", ",").replace(",20.5,", ","))
    assert outcomes(read_file(by_hand)) == [("selected", None)]


def test_untuned_shapes_are_refused(tmp_path):
    with pytest.raises(TunebaseError, match="has not tuned"):
        read_file(written(tmp_path / "a8w8_untuned_gemm.csv", "M,N,K\n1,2,3\n"))


def test_a_file_that_was_sorted_and_renamed_adds_only_its_new_rows(shared_server, tmp_path):
    first = written(tmp_path / "a4w4_tuned_gemm.csv", HEADER + "".join(ROWS[:4]))
    assert import_into(shared_server, first).stored == 4
    newer = ROWS[0].replace(",8,", ",1,")
    again = import_into(shared_server, written(tmp_path / "copy.csv", HEADER + newer + "".join(ROWS[::-1])))
    assert (again.stored, again.already_there, again.messages) == (2, 4, [])


def test_a_respelled_header_is_refused(tmp_path):
    with pytest.raises(TunebaseError, match="GFX for gfx"):
        read_file(written(tmp_path / "a.csv", HEADER.upper() + ROWS[0]))


def test_another_table_of_amd_timings_is_left_to_its_flags(tmp_path):
    rows = "gfx,M,BLOCK_M,verdict,us\ngfx942,8,64,passed,9\ngfx950,8,32,incorrect,6\n"
    columns = ColumnFlags(latency="us", unit="us", config=("BLOCK_M",), device="gfx", status="verdict")
    read = read_file(written(tmp_path / "mine.csv", rows), columns=columns)
    assert (read.format, outcomes(read)) == ("csv", [("ok", 0.009), ("wrong_result", None)])
