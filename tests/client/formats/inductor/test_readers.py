import csv
import json
import math
from collections import defaultdict
from itertools import chain

import pytest

from support.importing import read_file
from support.inductor_logs import CHOICES, info_of, json_line, json_lines, mm_entry, saved, table
from tunebase._model.identity import canonical_config, canonical_json
from tunebase._tuners import inductor, triton_text

FASTEST = {
    "backend": "triton",
    "BLOCK_M": 64,
    "BLOCK_K": 32,
    "BLOCK_N": 128,
    "num_stages": 2,
    "num_warps": 16,
}
OTHER = [(None, 0.4), ((32, 16, 64, 2), 0.1), ((64, 32, 128, 16), 0.2)]
MODULE = """
raise SystemExit("a module must never be run")

@triton_heuristics.reduction(
    size_hints={hints},
    triton_meta={{'signature': {{'in_ptr0': '*fp16', 'xnumel': 'i32'}}, 'device': DeviceProperties(cc=90)}},
)
@triton.jit
def {name}(in_ptr0, xnumel, XBLOCK : tl.constexpr):
    xnumel = 1000
"""


def fastest(read):
    return min((result for result in read.results if "latency_ms" in result), key=lambda r: r["latency_ms"])


def times_by_m(read):
    times = defaultdict(list)
    for result in read.results:
        times[result["key"]["M"]].append(result["latency_ms"])
    return dict(times)


def test_real_logs_give_the_expected_counts_and_the_same_configs(real_data):
    with (real_data / "logs/expected.tsv").open() as file:
        expected = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith("inductor")]
    reads = {}
    for row in expected:
        read = read_file(real_data / "logs" / row["file"])
        assert [result["status"] for result in read.results].count("ok") == int(row["ok_rows"])
        failed = [result["status"] for result in read.results if "latency_ms" not in result]
        assert failed == ["out_of_resources"] * int(row["failed_rows"])
        assert round(fastest(read)["latency_ms"], 6) == float(row["fastest_ms"])
        assert (
            [note for note in read.faults if "modules of some kernels cannot be read" not in note],
            read.skipped,
        ) == (
            [],
            {},
        )
        assert {search.timing.statistic for search in read.searches} == {"min"}
        reads[read.format] = read.results
    lines, mm, console = (reads[f"inductor-{name}"] for name in ("jsonl", "mm", "console"))
    assert [r["config"] for r in mm if "num_warps" in r["config"]] == [
        r["config"] for r in lines if "num_warps" in r["config"]
    ]
    timed = [
        {(r["kernel"], canonical_json(r["key"]), canonical_config(r["config"])) for r in results}
        for results in (console, lines)
    ]
    assert len(timed[0] & timed[1]) == 30


@pytest.mark.parametrize(
    ("name", "counts", "best"),
    [
        ("train_seed1337.log", (6170, 617, 48), (0.0109, [[20480, 128], [128, 256]], {"call": "mm"})),
        ("poll.log", (368, 38, 13), (0.0041, [[32, 8], [8, 32]], {"choice": "triton_mm_103"})),
    ],
)
def test_public_console_logs(real_data, name, counts, best):
    read = read_file(real_data / "public/inductor-log" / name)
    problems = {(result["kernel"], str(result["key"])) for result in read.results}
    assert (len(read.results), len(read.searches), len(problems)) == counts
    assert (read.faults, sum(read.skipped.values())) == ([], 57 if "poll" in name else 0)
    winner = fastest(read)
    assert (winner["latency_ms"], winner["key"]["sizes"]) == best[:2]
    assert winner["config"].items() >= best[2].items()


def test_csv_takes_size_hints_and_source_from_the_module(tmp_path):
    rows = ["model_name,kernel_path,kernel_name,triton_config,latency_ms\n"]
    for counter, hints in enumerate(["{'x': 1024, 'r0_': 256}", "[1024, 256]", None]):
        name, path = f"triton_red_fused_sum_{counter}", tmp_path / f"c{counter}.py"
        if hints:
            path.write_text(MODULE.format(name=name, hints=hints))
        rows.append(f'bert,{path},{name},"XBLOCK: 8, num_warps: 4, num_ctas: 1, maxnreg: None",0.004000\n')
    rows += [rows[1].replace("0.004000", "inf"), rows[1].replace("XBLOCK:", "("), rows[1][:-20]]
    read = read_file(saved(tmp_path / "table.csv", rows))
    new, old, absent, failed = read.results
    assert new["key"] == {"x": 1024, "r0_": 256, "dtypes": ["fp16"]}
    assert new["config"] == {"XBLOCK": 8, "num_warps": 4}
    assert new["kernel_source"] == (tmp_path / "c0.py").read_text()
    assert old["key"]["size_hints"] == [1024, 256]
    assert (old["kernel"], old["kernel_hash"]) == ("triton_red_fused_sum", new["kernel_hash"])
    assert (absent["key"], absent["kernel_hash"]) == ({}, "c2")
    assert (failed["status"], failed["source_status"]) == ("failed", "inf")
    assert [search.model for search in read.searches] == ["bert"]
    assert "table.csv:6:" in read.faults[-1]
    assert read.skipped == {"cut off at the end of its file": 1}


@pytest.mark.parametrize(
    ("name", "description", "info", "config"),
    [
        ("bias_addmm", "", {"kernel_call_name": "extern_kernels.bias_addmm"}, {"call": "bias_addmm"}),
        ("cpp_bmm_0", "", {"backend": "CPP", "op_type": "unknown"}, {}),
        (
            "cutlass_5f3a",
            "sm90_gemm_128x64 swizzle=2",
            {
                "backend": "CUDA",
                "op_conf_name": "sm90_gemm_128x64",
                "swizzle": "2",
                "tile_shape": "[1, 2, 3]",
            },
            {"op": "sm90_gemm_128x64", "swizzle": 2},
        ),
        (
            "decompose_k_mm_8_split_3",
            "k_split=8",
            {"backend": "subgraph", "kernel_name": "decompose_k_mm_8_split_41"},
            {"name": "decompose_k_mm_8_split"},
        ),
        (
            "triton_mm_7",
            "BLOCK_K=2, BLOCK_M=1, BLOCK_N=3, GROUP_M=4, SCALE=1e, 05, kpack=2, num_stages=2, num_warps=4",
            {"tile_shape": "(1, 2, 3)", "GROUP_M": 4, "num_stages": 2, "num_warps": 4, "grid": "(1, 1, 1)"},
            {"BLOCK_M": 1, "BLOCK_K": 2, "BLOCK_N": 3, "GROUP_M": 4, "num_stages": 2, "num_warps": 4},
        ),
    ],
)
def test_each_backend_has_one_config_in_both_logs(tmp_path, name, description, info, config):
    (line,) = read_file(saved(tmp_path / "a.txt", json_line(info, 0.5))).results
    printed = [*table()[:3], f"  {name} 0.5000 ms 100.0% {description}\n"]
    (row,) = read_file(saved(tmp_path / "a.log", printed)).results
    assert line["config"] == row["config"] == {"backend": row["config"]["backend"], **config}
    assert line["key"] == row["key"]


def test_json_lines_keep_look_alikes_apart_and_report_bad_rows(tmp_path):
    twin = info_of(CHOICES[2][0])
    lines = [json_lines(), json_line(twin, math.inf), "{oops}\n", json_line(twin, -1), json_line({}, 0.0)]
    read = read_file(saved(tmp_path / "log.txt", [*lines, json_line(twin, 0.3)[:-9]]))
    assert [result["config"] for result in read.results[2:]] == [
        FASTEST,
        FASTEST | {"variant": 2},
        {"backend": "unknown"},
    ]
    assert [result["status"] for result in read.results] == ["ok"] * 3 + ["failed"] * 2
    assert [fault.split(":")[1] for fault in read.faults] == ["5", "6"]
    assert read.skipped == {"cut off at the end of its file": 1}


def test_an_op_on_the_cpu_is_not_credited_to_the_gpu(tmp_path):
    (search,) = read_file(saved(tmp_path / "log.txt", json_lines(device="cpu"))).searches
    assert (search.device, search.timing.statistic) == (None, "median")


def test_mm_json_in_its_forms(tmp_path):
    old, batched = mm_entry(), mm_entry(m=8) | {"kernel_type": "bmm"}
    del old["kernel_type"]
    batched["(8, 32, 16)"].extend([None, {"type": "other", "time": 1}, {"type": "cublas", "time": "n/a"}])
    entries = [{"invoke": "(64, 32, 16)"}, old, {"(1, 2)": []}, batched]
    read = read_file(saved(tmp_path / "mm.json", json.dumps(entries, indent=4)))
    assert [(result["kernel"], result["key"]) for result in read.results[::3]] == [
        ("", {"M": 64, "K": 32, "N": 16}),
        ("bmm", {"B": 8, "M": 32, "N": 16}),
    ]
    assert fastest(read)["config"] == FASTEST
    assert (len(read.faults), sum(read.skipped.values())) == (3, 1)
    assert "'n/a' is not a time" in read.faults[-1]


@pytest.mark.parametrize(
    "text",
    [
        json_lines() + json_lines(autotuning_time=0.001),
        json_lines() * 2,
        json.dumps([mm_entry()] * 2),
        table() + table(seconds=0.001, first_counter=20),
        ["Autotune Choices Stats:\n", *table(), *table(seconds=0.3)],
    ],
    ids=["lines", "lines twice", "mm", "console", "console with stats"],
)
def test_cached_timings_are_not_new_samples(tmp_path, text):
    read = read_file(saved(tmp_path / "log", text))
    assert len(read.results) == 3
    assert read.skipped == {"timings that Inductor logged again from its cache": 3}


@pytest.mark.parametrize("prefix", ["[rank{}]:", "[default{}]:", "{}: ", "\x1b[36m(Worker pid=7{})\x1b[0m "])
def test_interleaved_ranks(tmp_path, prefix):
    tables = [table(), table(OTHER, m=128), table()]
    ranks = [[prefix.format(rank) + line for line in lines] for rank, lines in enumerate(tables)]
    read = read_file(saved(tmp_path / "log", chain(*zip(*ranks, strict=True))))
    assert times_by_m(read) == {64: [0.0123, 0.0205, 0.0313] * 2, 128: [0.1, 0.2, 0.4]}


def test_interleaved_tables_with_no_prefix_are_told_apart_or_reported(tmp_path):
    first, second = table(), table(OTHER, m=128)
    apart = [*first[:4], *second[:4], *chain(*zip(second[4:], first[4:], strict=True))]
    read = read_file(saved(tmp_path / "apart", apart))
    assert times_by_m(read) == {64: [0.0123, 0.0205, 0.0313], 128: [0.1, 0.2, 0.4]}
    read = read_file(saved(tmp_path / "mixed", [*chain(*zip(first, second, strict=True)), *table(m=8)]))
    assert list(times_by_m(read)) == [8]
    assert len(read.faults) == 6
    assert "no rank prefix" in read.faults[0]


def test_console_table_after_much_output_and_cut_inside_a_number(tmp_path):
    lines = table([*CHOICES[1:], (None, math.inf)])
    text = ["step 1 loss: 3.2 (4%)\n" * 5000, " 3%|#  | 1/30 ", *lines, *table(m=8)[:4]]
    read = read_file(saved(tmp_path / "log", "".join(text)[:-2]))
    assert [result["status"] for result in read.results] == ["ok", "ok", "failed"]
    assert (read.faults, read.skipped) == ([], {"cut off at the end of its file": 1})


def test_templates_tf32_and_geometry():
    key = inductor.inputs_key("convolution", [[1, 3, 8, 8], [4, 3, 3, 3]], dtypes=["torch.float32"] * 2)
    choice = inductor.template_choice(
        "convolution", key, "triton_other_3", "ALLOW_TF32=True, STRIDE_H=2, X=, 1"
    )
    assert choice.config == {"backend": "triton", "template": "other", "ALLOW_TF32": True}
    assert choice.facts["X"] == -1
    assert inductor.settle_search(key, [choice])[0] == key | {"STRIDE_H": 2}


def test_triton_config_text():
    text = "TILE: (16, 32), KIND: tl.float16, num_warps: 4, num_ctas: 1, num_stages: 3, maxnreg: None"
    config = {"TILE": [16, 32], "KIND": "tl.float16", "num_warps": 4, "num_stages": 3}
    assert triton_text.parse_config(text) == config
    assert triton_text.config_text(config) == text
