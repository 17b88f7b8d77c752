import csv
from collections import Counter

import pytest

from support.helion_logs import NEW_HEADER, OLD_HEADER, SOURCE, HelionLogs, config
from support.importing import read_file
from tunebase._tuners import helion
from tunebase._tuners.helion_space import search_space

RUN_ID = "b" * 64


def csv_of(tmp_path, header, *rows):
    """Each row ends in the block size of its config."""
    lines = [f'{row.rpartition(",")[0]},"Config(block_sizes=[{row.rpartition(",")[2]}])"' for row in rows]
    (tmp_path / "log.csv").write_text("\r\n".join([header, *lines, ""]))
    return read_file(tmp_path / "log.csv")


def sizes_of_searches(read):
    return list(Counter(entry.search for entry in read.entries if entry.result).values())


@pytest.mark.parametrize(
    ("word", "perf", "expected"),
    [
        ("ok", "0.5", ("ok", "screen", 0.5)),
        ("deduplicated", "0.5", ("ok", "copied", 0.5)),
        ("started", "", ("unfinished", "screen", None)),
        ("error", "", ("failed", "screen", None)),
        ("timeout", "", ("timeout", "screen", None)),
        ("accuracy_error", "", ("wrong_result", "screen", None)),
        ("a_future_word", "", ("failed", "screen", None)),
    ],
)
def test_a_status_is_mapped_and_its_word_kept(tmp_path, word, perf, expected):
    (result,) = csv_of(tmp_path, OLD_HEADER, f"1.00,1,0,{word},{perf},0.25,16").results
    assert (result["status"], result.get("stage", "screen"), result.get("latency_ms")) == expected
    assert (result["source_status"], result["compile_s"], result["elapsed_s"]) == (word, 0.25, 1)


def test_a_timing_with_an_unknown_status_is_reported(tmp_path):
    read = csv_of(tmp_path, OLD_HEADER, "1.00,1,0,ok.,0.5,,16")
    assert read.results == []
    assert "status 'ok.' is unknown to tunebase" in read.faults[0]


def test_new_rows_under_the_old_header(tmp_path):
    read = csv_of(tmp_path, OLD_HEADER, "1.00,1,0,ok,0.5,,16", f"{RUN_ID},0.20,ab12,0,ok,0.25,,32")
    assert [(r["config"], r["latency_ms"]) for r in read.results] == [
        ({"block_sizes": [16]}, 0.5),
        ({"block_sizes": [32]}, 0.25),
    ]
    assert sizes_of_searches(read) == [1, 1]
    assert {search.timing.statistic for search in read.searches} == {"median"}


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        (["0.10,c,0,ok,1,,16", "9.00,c,0,ok,1,,32", "0.12,c,0,ok,1,,16"], [2, 1]),
        (["0.10,c,0,ok,1,,16", "2.00,c,1,ok,1,,32", "7.00,c,0,ok,1,,64"], [2, 1]),
        (["0.10,c,0,started,,,16", "0.20,c,0,started,,,16", "3.00,c,0,ok,1,,16"], [1, 2]),
        (["0.10,c,0,ok,1,,16", "9.00,c,0,ok,1,,32", "8.70,c,0,ok,1,,64"], [3]),
        (["0.10,c,0,ok,1,,16", "9.00,c,0,ok,1,,32", "0.10,c,0,deduplicated,1,,64"], [3]),
        (["0.10,c,0,ok,1,,16", "9.00,c,0,ok,1,,16"], [2]),
    ],
    ids=["clock", "generation", "killed at once", "small step back", "backdated copy", "timed again"],
)
def test_where_a_rerun_begins(tmp_path, rows, sizes):
    assert sizes_of_searches(csv_of(tmp_path, NEW_HEADER, *(f"{RUN_ID},{row}" for row in rows))) == sizes


def test_searches_that_share_a_file_at_once_stay_apart(tmp_path):
    rows = [f"{letter * 64},{time},c,0,ok,1,,{time}" for time in (1, 2) for letter in "ab"]
    read = csv_of(tmp_path, NEW_HEADER, *rows)
    assert sizes_of_searches(read) == [2, 2]
    assert len({str(result["key"]) for result in read.results}) == 2


def test_a_config_is_never_run_and_a_bad_row_keeps_its_place(tmp_path):
    attack = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    read = csv_of(tmp_path, OLD_HEADER, "1,1,0,ok,1,,16", f"2,2,0,ok,1,,{attack}", "3,3,0,ok,1,,64")
    assert [result["seq"] for result in read.results] == [0, 2]
    assert "log.csv:3: " in read.faults[0]
    assert not (tmp_path / "ran").exists()


def test_csv_and_trace_name_the_same_problem_and_configs(tmp_path):
    logs = HelionLogs(tmp_path)
    logs.trial(16, 0.5)
    logs.traced("trial", 8, status="filtered")
    logs.trial(32, None, "error")
    logs.traced("rebenchmark", 16, status="ok", perf_ms=0.45)
    logs.end(16)
    of_csv, of_trace = read_file(logs.csv).results, read_file(logs.trace).results
    shared = ("seq", "kernel", "kernel_hash", "key", "config", "status")
    assert [[r[name] for name in shared] for r in of_csv] == [
        [r[name] for name in shared] for r in of_trace[:4]
    ]
    assert of_csv[0]["key"] == {"input_shapes": [[4096]], "dtypes": ["torch.float16"]}
    assert of_csv[0]["kernel_source"] == SOURCE
    assert [(r["status"], r.get("stage"), r["config"]) for r in of_trace[4:]] == [
        ("skipped", None, config(8)),
        ("ok", "final", config(16)),
        ("selected", None, config(16)),
    ]
    logs.csv.unlink()
    assert read_file(logs.trace).results == of_trace


def test_a_report_goes_only_to_the_search_of_its_shape(tmp_path):
    logs = HelionLogs(tmp_path)
    logs.trial(16, 0.5)
    logs.end(16, size=64)
    logs.begin(RUN_ID)
    logs.trial(16, 0.7)
    logs.end(16, size=128)
    assert [bool(search.search_space) for search in read_file(logs.csv).searches] == [False, True]


def test_a_meta_file_alone_says_why_it_gives_nothing(tmp_path):
    logs = HelionLogs(tmp_path)
    logs.end(16)
    logs.csv.unlink()
    logs.trace.unlink()
    assert read_file(logs.meta).skipped == {
        "Helion meta lines have no timings, and their .csv file is not beside them": 1
    }


def test_config_text_and_live_values_agree():
    class Dtype:
        def __repr__(self):
            return "torch.float16"

    live = {"block_sizes": [64], "order": (1, 0), "dtype": Dtype(), "limit": -float("inf")}
    text = "Config(block_sizes=[64], dtype=torch.float16, limit=-inf, order=(1, 0))"
    assert helion.parse_config(text) == helion.parse_config(f"helion.{text}") == helion.config(live)
    odd = {"a-b": 1, "lambda": "x", "tile": [2, None]}
    assert helion.parse_config(helion.config_text(odd)) == odd


def test_what_a_report_rules_out():
    pinned = {
        "name": "num_warps",
        "cardinality": 1,
        "possible_values": [8],
        "constrained_by": "pinned by you",
    }
    space = search_space(
        {
            "total_search_space_size": "unknown",
            "dimensions": [pinned, {"name": "own", "cardinality": 0, "observed_values": ["[None, 2]"]}],
            "disabled_features": ["a: Not a matmul", "b: Not a matmul"],
            "shape_constraints": [
                "block_size[1] autotuner range constrained to [16, 256] (natural min_size=1)",
                "pid_type restricted to ['flat'] (disabled: xyz (too large (y, z)), persistent_blocked)",
            ],
        }
    )
    assert "size" not in space
    assert (space["dimensions"], space["observed"]["own"]) == ({"num_warps": [8]}, [[None, 2]])
    assert [(r["effect"], r["parameters"], r.get("values") or r.get("range")) for r in space["rules"]] == [
        ("narrowed", ["block_sizes"], [16, 256]),
        ("excluded", ["pid_type"], ["xyz"]),
        ("excluded", ["pid_type"], ["persistent_blocked"]),
        ("pinned", ["num_warps"], [8]),
        ("disabled", ["a", "b"], None),
    ]
    assert space["rules"][1]["reason"] == "too large (y, z)"


def test_real_search_space_report(real_data):
    named, killed = read_file(real_data / "logs/helion-1.6.1/run.csv").searches
    assert (named.algorithm, named.device.name) == ("LFBOTreeSearch", "NVIDIA H100")
    assert (named.search_space["size"], named.search_space["tested"]) == (232_906_752_000, 81)
    assert named.search_space["rules"][0]["values"] == ["xyz"]
    assert (killed.search_space, killed.device) == (None, None)


def test_real_config_ids_are_helions(real_data):
    with (real_data / "logs/helion-1.6.1/run.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            assert helion.config_id(helion.parse_config(row["config"])) == row["config_id"]
