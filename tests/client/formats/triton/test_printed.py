"""Triton's printed output, alone and among Inductor's."""

import pytest

from support.importing import import_into, outcomes, read_file, written
from support.inductor_logs import debug_lines, failure, saved, table

CONFIG = "TILE: {}, num_warps: 4, num_ctas: 1, num_stages: 3, maxnreg: None"
OLD = (
    f"Triton autotuning for function scale finished after 0.50s; best config selected: {CONFIG.format(8)};\n"
)
NEW = [
    f"{line}\n"
    for line in (
        f"Autotuning kernel scale with config {CONFIG.format(8)}",
        f"Autotuning kernel scale with config {CONFIG.format(16)}",
        f"Autotuning kernel scale with config {CONFIG.format(3)}",
        "Autotuning failed with at 2:4:",
        "TILE must be even",
        f"Autotuning kernel scale with config {CONFIG.format(4096)}",
        "Autotuning failed with out of resource: shared memory",
        "Triton autotuning for function scale,",
        "with key as (64, 'torch.float16'),",
        "finished after 1.25s,",
        f"best config selected: {CONFIG.format(16)};",
    )
]


def test_winner_and_failures_of_each_rank(tmp_path):
    read = read_file(saved(tmp_path / "log", [f"[rank{rank}]: {line}" for line in NEW for rank in (0, 1)]))
    assert (read.format, read.faults, sum(read.skipped.values())) == ("triton-print", [], 2)
    assert [(r["status"], r["config"]["TILE"], r.get("error")) for r in read.results] == 2 * [
        ("selected", 16, None),
        ("compile_error", 3, "at 2:4:\nTILE must be even"),
        ("out_of_resources", 4096, "out of resource: shared memory"),
    ]
    assert read.results[0]["key"] == {"arg0": 64, "dtypes": ["torch.float16"]}
    assert read.searches[1].facts == {"autotuning_time": 1.25, "lists_losers": False, "rank": 1}


def test_each_old_winner_is_a_problem_of_its_own(tmp_path):
    read = read_file(saved(tmp_path / "log", [OLD, OLD.strip(), OLD]))
    assert len({str(result["key"]) for result in read.results}) == 3
    assert read.searches[0].facts["reports_failures"] is False


@pytest.mark.parametrize(
    ("lines", "stored", "cause"),
    [
        ([NEW[0], *NEW], ["selected"], "several processes"),
        ([OLD.replace(" num_stages", "\nnum_stages")], [], "wrapped"),
        ([NEW[5].replace(" num_stages", "\nnum_stages"), *NEW[6:]], ["selected"], "wrapped"),
        (NEW[:6:-1], [], "newest first"),
    ],
)
def test_mangled_output_stores_no_false_config(tmp_path, lines, stored, cause):
    read = read_file(saved(tmp_path / "log", lines))
    assert [result["status"] for result in read.results] == stored
    assert cause in read.faults[0]


def test_a_jobs_output_gives_every_kind_and_may_grow(server, tmp_path):
    tables = [*failure(), *table()]
    assert import_into(server, saved(tmp_path / "log", tables)).stored == 4
    path = saved(tmp_path / "log", [*tables, *debug_lines(), *NEW, OLD])
    reports = [import_into(server, path) for _ in range(2)]
    assert [(each.stored, each.already_there, each.faults) for each in reports] == [(6, 4, 0), (0, 10, 0)]


def test_a_cache_whose_timings_are_text(tmp_path):
    timings = [["0.5", "0.25", "0.75"], ["Infinity"] * 3, "0.1", ["0,5"], [0.5, "fast", 1], True]
    pairs = [[{"kwargs": {"TILE": tile}}, timing] for tile, timing in enumerate(timings)]
    read = read_file(written(tmp_path / "scale.autotune.json", {"key": [8], "configs_timings": pairs}))
    assert outcomes(read) == [("ok", 0.5), ("failed", None), ("ok", 0.1)]
    assert read.results[0]["facts"] == {"p20_ms": 0.25, "p80_ms": 0.75}
    assert ["not a number" in fault for fault in read.faults] == [True] * 3


def test_output_copied_from_a_web_page_reads_the_same(tmp_path):
    lines = [*NEW, OLD, *failure(), *table()]
    clean = read_file(saved(tmp_path / "clean", lines))
    copied = read_file(saved(tmp_path / "copied", [line.replace(" ", "\xa0") for line in lines]))
    assert (len(copied.results), copied.results, copied.faults) == (8, clean.results, [])
