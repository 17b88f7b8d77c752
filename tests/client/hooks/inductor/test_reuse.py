"""One process does all the compiling, since starting Inductor takes longer than any step."""

import json
import os
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import pytest

from support.commands import output_of
from support.inductor_rules import PICK, write_rule

JOB = Path(__file__).parents[1] / "jobs" / "inductor_reuse.py"
REUSED = "reused 1 winner"
EXTENDED = "reused 0 winners, missed 1 (1 with only new configs to time)"
REFUSED = "reused 0 winners, missed 1 (1 with a winner that did not fit)"


@pytest.fixture(scope="module")
def said(tmp_path_factory, fleet):
    folder = tmp_path_factory.mktemp("reuse")
    own = {"TORCHINDUCTOR_CACHE_DIR": str(folder / "cache"), "TUNEBASE_HOME": str(folder / "home")}
    own["TRITON_CACHE_DIR"] = str(folder / "triton")
    write_rule(folder / "rule.json")
    command = [sys.executable, JOB, fleet.url, folder]
    done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    report = json.loads((folder / "report.json").read_text())
    assert [error for step in report.values() if "swallowed" in step for error in step["swallowed"]] == []
    return report


def launched(step, prefix):
    return [config for name, config in step["launched"] if name.startswith(prefix)]


def winner(said, prefix):
    (config,) = [config for name, config in said["winners"].items() if name.startswith(prefix)]
    return config


def test_empty_caches_time_nothing_and_add_no_samples(said, fleet):
    assert said["first"]["timings"] > 8
    assert said["second"]["timings"] == 0
    assert said["second"]["tally"] == "reused 4 winners"
    assert fleet.items("results", model="reuse: second") == []


def test_each_search_of_a_kernel_or_a_template_is_reported_once(said, fleet):
    first, second = (
        sorted(fleet.items("searches", model=f"reuse: {step}", tuner="inductor"), key=itemgetter("kernel"))
        for step in ("first", "second")
    )
    assert [each["outcome"] for each in first + second] == ["tuned"] * 4 + ["reused"] * 4
    assert sum(each["configs"] for each in first) == len(fleet.items("results", model="reuse: first"))
    assert all(each["saved_s"] is not None for each in second)
    for step, detail in (("other key", None), ("not a choice", "refused")):
        (search,) = fleet.items("searches", model=f"reuse: {step}")
        assert (search["outcome"], search["detail"], search["configs"] > 0) == ("missed", detail, True)


@pytest.mark.parametrize("kernel", ["triton_poi", "triton_red", "fill"])
def test_the_winner_is_launched(said, kernel):
    assert launched(said["second"], kernel) == [winner(said, kernel)]


@pytest.mark.parametrize(
    ("step", "kernel"), [("second", "triton_poi"), ("second", "triton_red"), ("worker", "triton_red")]
)
def test_the_losers_are_not_compiled(said, step, kernel):
    assert sum(name.startswith(kernel) for name in said["first"]["compiled"]) > 1
    assert sum(name.startswith(kernel) for name in said[step]["compiled"]) == 1


def test_compile_workers_are_hooked(said):
    assert said["workers"]["are hooked"] is True


def test_a_compile_worker_is_given_the_winner(said):
    assert (said["worker"]["timings"], said["worker"]["tally"]) == (0, REUSED)
    assert launched(said["worker"], "triton_red") == [winner(said, "triton_red")]


def test_the_winner_overrides_the_hosts_own_cache(said):
    step = said["over a warm cache"]
    assert (step["timings"], step["tally"]) == (0, REUSED)
    assert launched(step, "triton_poi") == [{"XBLOCK": 64, "num_warps": 2, "num_stages": 1}]


def test_a_miss_is_tuned_and_recorded(said, fleet):
    assert said["other key"]["tally"] == "reused 0 winners, missed 1"
    assert len(fleet.items("results", model="reuse: other key")) == said["other key"]["timings"] == 2


@pytest.mark.parametrize(
    "step", ["unlisted", "code", "uncompilable", "unloadable", "not a choice", "uncompilable choice"]
)
def test_a_winner_that_does_not_fit_means_ordinary_tuning(said, step):
    assert said[step]["tally"] == REFUSED
    assert said[step]["timings"] > 0


def test_epilogues_are_fused_into_a_template_untimed(said):
    step = said["epilogues"]
    assert (step["timings"], step["tally"]) == (0, REUSED)
    ((name, _),) = step["launched"]
    assert name.startswith("triton_tem_fused_add_mm_relu")


def test_a_library_that_has_won_needs_no_compiling(said):
    step = said["library"]
    assert (step["timings"], step["compiled"], step["tally"]) == (0, [], REUSED)


def test_flex_attention_has_a_revision_for_each_score_mod(said):
    double, triple, double_again = said["flex revisions"]
    assert double == double_again != triple


def test_a_new_choice_is_timed_against_the_winner_alone(said, fleet):
    assert said["more configs"]["tally"] == EXTENDED
    assert len(fleet.items("results", model="reuse: more configs")) == 2


def test_the_precision_of_fp32_sets_problems_apart(said, fleet):
    assert said["tf32"]["tally"] == "reused 0 winners, missed 1"
    assert fleet.items("results", model="reuse: tf32")[0]["specialization"] == {"fp32_precision": "tf32"}


def test_a_job_that_descends_goes_on_from_a_winner_that_did_not(said):
    assert said["descent"]["tally"] == EXTENDED
    assert said["descent"]["timings"] > 1
    assert (said["descent again"]["timings"], said["descent again"]["tally"]) == (0, REUSED)


def test_a_config_for_another_gpu_is_compiled_as_asked(said):
    assert said["override"] == [["tuner", "config"], {"cc_override": 80}]


def test_a_budget_compiles_and_times_the_first_predictions_that_the_kernel_accepts(said, fleet):
    assert sorted(each["config"]["XBLOCK"] for each in fleet.items("results", model="reuse: budget")) == [
        64,
        512,
    ]
    assert len(said["budget"]["compiled"]) == 2
    assert "predicted configs for 1 problem" in said["budget"]["last_line"]
    assert "tuned" not in said["budget"]["last_line"]
    assert said["budget 0"]["timings"] == 0
    assert [config["XBLOCK"] for config in launched(said["budget 0"], "triton_poi")] == [64]


def test_a_budget_holds_when_the_pool_compiles(fleet, said):
    results = fleet.items("results", model="reuse: fast budget")
    assert sorted(each["config"]["XBLOCK"] for each in results) == [64, 512]


def test_a_budget_leaves_a_split_size_as_inductor_estimated_it(said):
    assert said["split sizes"] == [64, 16, 16]


def test_a_library_that_the_budget_left_out_can_still_stand_in_for_a_template(said, fleet):
    (result,) = fleet.items("results", model="reuse: budget for a template")
    assert result["config"]["backend"] == "triton"
    assert said["is timed"] == {"TritonTemplateCaller": True, "ExternKernelCaller": False}


def test_all_choices_are_timed_if_no_predicted_one_fits_the_gpu(said, fleet):
    results = fleet.items("results", model="reuse: templates too large")
    assert [each["config"]["backend"] for each in results if each["status"] == "ok"] == ["extern"]


def test_under_fast_the_pool_compiles_the_configs_and_their_neighbours(said, fleet):
    step = said["fast descent"]
    algorithms = {run["algorithm"] for run in fleet.items("runs", model="reuse: fast descent")}
    assert algorithms == {"coordinate_descent"}
    assert step["tally"] == "tuned 1 problem"
    assert step["compiled_here"] <= 1 < step["timings"]  # the one to start from
    assert said["fast pointwise"]["compiled_here"] == 0 < said["fast pointwise"]["timings"]


def test_under_fast_the_pool_compiles_the_templates(said, fleet):
    templates = fleet.items("results", model="reuse: fast mm", **{"config.backend": "triton"})
    assert len(templates) == 2
    assert all(each["compile_s"] > 0 for each in templates)
    assert said["fast mm"]["compiled_here"] <= 1  # The winner, which Inductor writes anew for the graph.


@pytest.mark.parametrize("step", ["rule", "rule in a worker", "wider", "table", "table in a worker"])
def test_a_reduction_with_one_config_takes_another_untimed(said, step):
    assert launched(said[step], "triton_red") == [PICK | {"XBLOCK": 4}]  # cut down to its four rows
    assert (said[step]["timings"], len(said[step]["compiled"])) == (0, 1)


@pytest.mark.parametrize("step", ["rule with no budget", "not wider", "empty table"])
def test_unasked_it_keeps_its_own(said, step):
    assert [config["R0_BLOCK"] for config in launched(said[step], "triton_red")] == [2048]


def test_a_pick_is_a_prediction_and_a_larger_budget_times_it_against_the_default(said, fleet):
    assert "predicted configs for 1 problem" in said["rule"]["last_line"]
    assert fleet.items("results", model="reuse: rule") == []
    results = fleet.items("results", model="reuse: rule and default")
    assert sorted(each["config"]["R0_BLOCK"] for each in results) == [PICK["R0_BLOCK"], 2048]
    sizes = {"x": 4, "r0_": 4096, "xnumel": 4, "r0_numel": 4096, "dtypes": ["fp32", "fp32"]}
    counts = {"num_load": 1, "num_store": 1, "num_reduction": 1}
    assert results[0]["facts"]["traits"] == sizes | counts | {"persistent": False, "reduction_hint": "INNER"}


def test_a_table_names_stored_kernels_as_inductor_does(said, fleet, tmp_path):
    def table(*flags):
        return json.loads(output_of("export", "--url", fleet.url, "--to", "inductor-table", *flags))

    results = fleet.items("results", model="reuse: first")
    pointwise, reduction = (next(r for r in results if r["kernel"].startswith(f"triton_{k}")) for k in "pr")
    for each in pointwise, reduction:
        (best,) = fleet.items("best", kernel_hash=each["kernel_hash"])
        assert table("--kernel-hash", each["kernel_hash"]) == {each["facts"]["lookup_hash"]: best["config"]}
    picks = table("--heuristic", write_rule(tmp_path / "rule.json"), "--model", "reuse: first")
    assert picks == {reduction["facts"]["lookup_hash"]: PICK | {"XBLOCK": 2}}
