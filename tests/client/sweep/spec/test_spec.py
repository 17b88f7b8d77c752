"""From a spec file to the configs of each key."""

import subprocess
import sys

import pytest
import triton

from tunebase import Sweep, TunebaseError
from tunebase.sweep.spec.loading import find_spec_file, load_sweep
from tunebase.sweep.spec.plan import config_of, make_plan
from tunebase.sweep.spec.spec import Target

H100, MI300 = Target("cuda", 90), Target("hip", "gfx942")
TWO_SWEEPS = """
import tunebase
first, second = (
    tunebase.Sweep(name=name, keys=[{}], space=[{}], inputs=print, run=print) for name in ("one", "two")
)
"""


def sweep_of(**members):
    return Sweep(
        **{"name": "k", "keys": [{"n": 1}], "space": {"B": [1, 2]}, "inputs": print, "run": print} | members
    )


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(source, suffix=""):
        (tmp_path / "my_kernel.py").write_text(source)
        return load_sweep(find_spec_file(f"{tmp_path}/my_kernel.py{suffix}"))

    return load


def test_the_command_and_sweep_need_no_torch():
    code = (
        "import sys, tunebase, tunebase.cli.render.sweep_report, tunebase.sweep.job.recording; "
        "tunebase.Sweep; print({'torch', 'triton'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"name": ""}, "name must be text"),
        ({"keys": {"n": 1}}, "keys must be a list"),
        ({"keys": []}, "keys must be a list"),
        ({"space": {"B": 32}}, r"space\['B'\] must be a list"),
        ({"space": {"B": "abc"}}, r"space\['B'\] must be a list"),
        ({"space": []}, "no configs"),
        ({"space": [32]}, "each config of space"),
        ({"space": [triton.Config({}, pre_hook=print)]}, "pre_hook"),
        ({"run": None}, "run must be callable"),
        ({"rules": [print]}, "rules must be a dict"),
        ({"tolerance": -1}, "tolerance"),
        ({"baseline": 4}, "baseline"),
    ],
)
def test_a_bad_member_is_named(members, words):
    with pytest.raises(TunebaseError, match=words):
        sweep_of(**members)


def test_duplicates_collapse_after_the_targets_rewrite():
    blocks = [16, 32, 64, 128, 256]
    sweep = sweep_of(
        space={"M": blocks, "N": blocks, "K": blocks, "num_stages": range(1, 6), "num_warps": [2, 4, 8]},
        rewrite=lambda config, target: config | {"num_stages": 2} if target.backend == "hip" else config,
    )
    assert len(make_plan(sweep, H100).keys[0].candidates) == 1875
    plan = make_plan(sweep, MI300)
    assert len(plan.keys[0].candidates) == 375
    assert [plan.search_space[count] for count in ("size", "rewritten", "duplicates")] == [1875, 1500, 1500]


def test_configs_and_keys_are_the_same_as_the_server_sees_them():
    given = [triton.Config({"B": 1}, num_warps=4, num_stages=3), {"num_stages": 3, "num_warps": 4, "B": 1.0}]
    plan = make_plan(sweep_of(space=given, keys=[{"n": 1}, {"n": 1.0}]), H100)
    assert [key.candidates for key in plan.keys] == [[0]]


def test_run_gets_the_objects_and_the_database_their_names():
    sweep = sweep_of(space={"dtype": [triton.language.float16], "activation": [abs]})
    assert config_of(sweep, 0, H100) == {"dtype": triton.language.float16, "activation": abs}
    assert make_plan(sweep, H100).configs == {0: {"dtype": "fp16", "activation": "abs"}}


def test_rules_apply_by_key_and_spare_the_baseline():
    rules = {"fits": lambda config, key, target: config["B"] <= key["n"]}
    plan = make_plan(sweep_of(keys=[{"n": n} for n in (0, 1, 2)], rules=rules, baseline={"B": 2}), H100)
    assert [key.candidates for key in plan.keys] == [[], [0, 1], [0, 1]]
    assert plan.search_space["rules"] == [{"reason": "fits", "removed": 3, "empties": [0]}]


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"rules": {"never": lambda *_: False}}, "remove every config on every key: 'never'"),
        ({"rules": {"odd": lambda config, *_: config["X"]}}, r"'odd' failed at test_spec.py:\d+: KeyError"),
        ({"rewrite": lambda *_: None}, "what rewrite returns"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(members, words):
    with pytest.raises(TunebaseError, match=words):
        make_plan(sweep_of(**members), H100)


def test_a_sweep_is_chosen_by_its_variable_or_its_name(load):
    assert load(TWO_SWEEPS, ":second").name == "two"
    assert load(TWO_SWEEPS, ":one").name == "one"


@pytest.mark.parametrize(
    ("source", "suffix", "words"),
    [
        (TWO_SWEEPS, "", "several sweeps; choose from my_kernel.py:first, my_kernel.py:second"),
        (TWO_SWEEPS, ":third", "has no sweep 'third'"),
        ("x = 1", "", "defines no tunebase.Sweep"),
        ("def (", "", "not valid Python"),
        ("\nimport not_installed", "", "failed at my_kernel.py:2: ModuleNotFoundError"),
        (
            "import tunebase\ntunebase.Sweep(name='', keys=0, space=0, inputs=0, run=0)",
            "",
            "my_kernel.py:2: name",
        ),
        ("raise SystemExit(2)", "", "SystemExit"),
        ("", "x", "cannot read"),
    ],
)
def test_a_broken_file_says_what_is_wrong(load, source, suffix, words):
    with pytest.raises(TunebaseError, match=words):
        load(source, suffix)
