"""Failures, mangled tables, the debug log and AutoHeuristic's log."""

import json
import math
import textwrap

import pytest

from support.importing import import_into, outcomes, read_file
from support.inductor_logs import CHOICES, LOGGER, TOO_LARGE, debug_lines, failure, json_lines, saved, table
from tunebase.formats.io.text import FormatError

FAILED = {
    "backend": "triton",
    "BLOCK_K": 128,
    "BLOCK_M": 256,
    "BLOCK_N": 256,
    "num_stages": 2,
    "num_warps": 8,
}
TIMED = [("ok", 0.0123), ("ok", 0.0205), ("ok", 0.0313)]


def test_failures_join_the_next_table_with_their_cause(tmp_path):
    unnamed = [
        f"{LOGGER}{text}\n" for text in ("Runtime error during autotuning: ", "bad launch.", "Ignoring")
    ]
    lines = [*table(m=8), *failure(), *failure("at 3:1:\nno such op", (16, 16, 16, 2)), *unnamed, *table()]
    read = read_file(saved(tmp_path / "log", [*lines, *failure()]))
    too_large, uncompiled = read.results[6:]
    assert (too_large["status"], too_large["error"]) == ("out_of_resources", TOO_LARGE)
    assert (too_large["config"], too_large["key"]["M"]) == (FAILED, 64)
    assert (uncompiled["status"], uncompiled["error"]) == ("compile_error", "at 3:1:\nno such op")
    assert read.searches[1].facts["errors"] == {"bad launch.": 1}
    assert (read.faults, list(read.skipped.values())) == ([], [1, 1])


def test_a_failure_is_not_stored_twice_or_under_a_table_that_may_be_anothers(tmp_path):
    listed = read_file(
        saved(tmp_path / "a", [*failure(), *table([*CHOICES, ((256, 128, 256, 8), math.inf)])])
    )
    assert outcomes(listed) == [*TIMED, ("failed", None)]
    assert listed.searches[0].facts["errors"] == {TOO_LARGE: 1}
    ranks = [f"[rank{rank}]:{line}" for rank in (0, 1) for line in failure()]
    for before, count in (ranks, 2), (failure(tile=CHOICES[1][0]), 1):
        read = read_file(saved(tmp_path / "b", [*before, *table()]))
        assert (outcomes(read), sum(read.skipped.values())) == (TIMED, count)
        assert read.searches[0].facts.get("reports_failures", True) == (before is not ranks)


@pytest.mark.parametrize("commands", [["jc", "c"], ["j", "c", "jc"], ["c", "jc", "c"]])
def test_failures_join_the_run_of_a_json_log_once(server, tmp_path, commands):
    files = {"j": saved(tmp_path / "j", json_lines()), "c": saved(tmp_path / "c", [*failure(), *table()])}
    reports = [import_into(server, *(files[name] for name in command)) for command in commands]
    assert [report.messages for report in reports if report.faults] == []
    assert [run["results"] for run in server.items("runs")] == [4]


def test_only_a_shortened_table_says_that_it_lists_no_losers(tmp_path):
    shortened = [line.replace("for 3 choices", "for 20 choices") for line in table(m=8)]
    read = read_file(saved(tmp_path / "log", [*table(), *shortened]))
    assert [search.facts.get("lists_losers") for search in read.searches] == [None, False]


def test_a_wrapped_table_is_refused_at_every_width(tmp_path):
    lines = [line.rstrip() for line in table()]
    for width in range(30, max(map(len, lines))):
        at_columns = [line[at : at + width] for line in lines for at in range(0, len(line), width)]
        at_spaces = [piece for line in lines for piece in textwrap.wrap(line, width)]
        for pieces in at_columns, at_spaces:
            read = read_file(saved(tmp_path / "log", [f"{piece}\n" for piece in pieces]))
            assert (read.results, len(read.faults)) == ([], 1), width
            assert "wrapped" in read.faults[0]


def test_rows_with_the_time_last(tmp_path):
    heading, *_, fast, slow, _, footer = table()
    rows = [f"  {row.strip().partition('% ')[2]} {' '.join(row.split()[1:4])}\n" for row in (fast, slow)]
    lines = [heading, *rows, "  ExternKernelCaller(extern_kernels.mm) 0.0313 ms 39.3%\n", footer]
    read, usual = read_file(saved(tmp_path / "a", lines)), read_file(saved(tmp_path / "b", table()))
    assert outcomes(read) == TIMED
    assert [r["config"] for r in read.results] == [r["config"] for r in usual.results]
    wrapped = read_file(saved(tmp_path / "c", "".join(lines).replace(" BLOCK_N", "\nBLOCK_N")))
    assert (wrapped.results, "wrapped" in wrapped.faults[0]) == ([], True)


def test_reversed_and_quoted_logs_name_the_remedy(tmp_path):
    lines = [*table(), *table(m=8)]
    escaped = [line.replace("\n", "\\n\n") for line in lines]
    for text in lines, escaped:
        with pytest.raises(FormatError, match="newest first"):
            read_file(saved(tmp_path / "log", reversed(text)))
    for text, remedy in ([json.dumps({"log": line}) + "\n" for line in lines], "jq"), (escaped, "sed"):
        read = read_file(saved(tmp_path / "log", text))
        assert (read.results, [remedy in fault for fault in read.faults]) == ([], [True])


def test_debug_log(tmp_path):
    first, second = debug_lines(), [line.replace(" 77 ", " 78 ") for line in debug_lines(0.5)]
    read = read_file(
        saved(tmp_path / "log", [line for pair in zip(first, second, strict=True) for line in pair])
    )
    assert (read.format, read.faults) == ("inductor-debug", [])
    assert outcomes(read) == [("ok", 0.004), ("failed", None), ("ok", 0.5), ("failed", None)]
    best = read.results[0]
    assert (best["kernel"], best["config"]) == (
        "triton_poi_fused_add",
        {"XBLOCK": 64, "num_warps": 4, "num_stages": 1},
    )
    assert (best["registers"], best["spills"], best["shared_bytes"]) == (16, 0, 0)
    assert best["key"] == read.results[1]["key"] != read.results[2]["key"]
    alone = read_file(saved(tmp_path / "log", first[-1:]))
    assert (outcomes(alone), alone.searches[0].facts["lists_losers"]) == ([("ok", 0.004)], False)
    for text in "".join(first), "".join(first).replace(LOGGER, ""):
        wrapped = read_file(saved(tmp_path / "log", text.replace(" num_warps", "\nnum_warps")))
        assert (wrapped.results, len(wrapped.faults)) == ([], 3)


def test_autoheuristic_log(tmp_path):
    about = {"name": "mm", "device_capa": [9, 0], "numerical_features": ["m"], "categorical_features": ["dt"]}
    tiling = "type=triton_BLOCK-M=256_BLOCK-K=128_BLOCK-N=256_numstages=2_numwarps=8"
    text = (
        f"{json.dumps(about)}\nm,dt,choice,feedback\n8,torch.half,extern_mm,0.25\n8,torch.half,{tiling},inf\n"
    )
    folder = tmp_path / "torchinductor_me/autoheuristic/Test_GPU"
    folder.mkdir(parents=True)
    read = read_file(saved(folder / "mm.txt", text))
    assert outcomes(read) == [("ok", 0.25), ("failed", None)]
    assert [r["config"] for r in read.results] == [{"backend": "extern", "call": "mm"}, FAILED]
    assert (read.results[0]["kernel"], read.results[0]["key"]) == ("mm", {"m": 8, "dt": "torch.half"})
    assert read.searches[0].device.name == "Test GPU"
    with pytest.raises(FormatError, match="second log"):
        read_file(saved(tmp_path / "joined", text * 2))
