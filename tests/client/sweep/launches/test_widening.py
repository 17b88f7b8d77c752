"""Which configs a saved launch gets."""

import json
from pathlib import Path

import pytest

from tunebase._model.errors import TunebaseError
from tunebase._tuning.launches.folder import SavedLaunch
from tunebase.sweep.spec.launches import LaunchFolder, find_launches
from tunebase.sweep.spec.spec import Target

OPTIONS = {"num_warps": 4, "num_stages": 2}


def saved(*configs, **more):
    members = {"kind": "autotuned", "kernel": "k", "kernel_hash": "h", "key": {}, "signature": "s"} | more
    return SavedLaunch(path=Path("k.launch"), configs=list(configs), choice=configs[0], **members)


def reduction(rows, width, **blocks):
    limits = {"XBLOCK": [1, min(rows, 4096)], "R0_BLOCK": [1, width], "num_warps": [1, 32]}
    inductor = {"size_hints": {"x": rows, "r0_": width}, "limits": limits}
    return saved(blocks | {"num_warps": 4, "num_stages": 1}, kind="inductor", inductor=inductor)


def swept(launch, **space):
    plan = LaunchFolder(Path(), (launch,), space).plan(0, Target("cuda"))
    return [plan.configs[each] for each in plan.keys[0].candidates]


def values(configs, name):
    return {config.get(name) for config in configs}


def test_widening_is_bounded_and_keeps_what_may_change_the_meaning():
    fixed = {"EVEN": True, "SPLIT_K": 4, "MODE": 2, "BLOCK_ODD": 48}
    own = [{"BM": 64, "BLOCK_K": size, **fixed, **OPTIONS} for size in (16, 32)]
    configs = swept(saved(*own, kernel_source="def k():\n    for i in x:\n        tl.dot(a, b)"))
    assert configs[:2] == own
    assert len(configs) == 100
    assert all(config.items() >= fixed.items() for config in configs)
    assert (values(configs, "BM"), values(configs, "BLOCK_K")) == ({32, 64, 128}, {16, 32, 64})
    plain = swept(saved(OPTIONS, kind="plain", constants={"BLOCK": 64}))
    assert plain == [OPTIONS | {"num_warps": warps} for warps in (4, 2, 8, 1, 16)]


def test_named_values_replace_only_their_parameter():
    own = [{"A": 1, "B": 2} | OPTIONS, {"A": 3, "B": 4} | OPTIONS]
    assert swept(saved(*own), A=[1, 5], OTHER=[7]) == [
        *own,
        *({"A": a, "B": b} | OPTIONS for a, b in [(5, 2), (1, 4), (5, 4)]),
    ]
    plain = saved(OPTIONS, kind="plain", constants={"BLOCK": 64})
    assert swept(plain, BLOCK=[64, 128]) == [OPTIONS, OPTIONS | {"BLOCK": 128}]


def test_reductions_share_a_space_within_inductors_limits():
    one, other = (swept(reduction(8192, 4096, XBLOCK=x, R0_BLOCK=r))[1:] for x, r in [(1, 8), (256, 8)])
    assert one == other
    assert len(one) == 104
    small = swept(reduction(4, 64, XBLOCK=1, R0_BLOCK=64))
    assert (max(values(small, "XBLOCK")), max(values(small, "R0_BLOCK"))) == (4, 64)
    assert values(swept(reduction(8192, 64, XBLOCK=1)), "R0_BLOCK") == {None}
    assert values(swept(reduction(4, 64, XBLOCK=1), XBLOCK=[2, 3, 8]), "XBLOCK") == {1, 2}


def test_a_folder_is_filtered_and_bad_options_are_refused(tmp_path):
    for name in ("add", "mul_a", "mul_b", "torn"):
        (folder := tmp_path / f"{name}.launch").mkdir()
        text = saved({name.upper(): 2}, kernel=name).description()
        (folder / "launch.json").write_text(json.dumps({}) if name == "torn" else text)
    found = find_launches(tmp_path, ["mul_*"], ["MUL_A=4, 8", "MUL_A=True"])
    assert [each.kernel for each in found.launches] == ["mul_a", "mul_b"]
    assert found.space == {"MUL_A": [4, 8, True]}
    assert "torn.launch is damaged" in found.damaged[0]
    for kernels, space, message in [
        (["sub"], [], "matches no launch .* add, mul_a, mul_b"),
        (["mul_*"], ["ADD=2"], "ADD, which none of these kernels has"),
        ([], ["ADD"], "takes NAME=V1"),
        ([], ["ADD=1,"], "takes NAME=V1"),
        ([], ["num_warps=many"], "whole numbers"),
    ]:
        with pytest.raises(TunebaseError, match=message):
            find_launches(tmp_path, kernels, space)
