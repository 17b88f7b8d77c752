"""`tunebase run --save-launches`, and the replay of what it saved in another process."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import tunebase
from tunebase import TunebaseError
from tunebase._tuning.launches.folder import read_folder
from tunebase._tuning.launches.writing import LaunchWriter, remove_unfinished
from tunebase.hooks.core.problem import PROBLEM_MEMBERS


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def saving(request, capture_job, tmp_path_factory):
    device, folder = request.param, tmp_path_factory.mktemp("saving") / "launches"
    mode = {"TRITON_INTERPRET": str(int(device == "cpu"))}
    flags = ["--save-launches", folder, "--save-limit-mb", "1", "--reuse", *["--fast"] * (device == "cuda")]
    flags += ["--save-plain", "plain_*", "--save-plain", "absent"]
    job = capture_job("saving_triton.py", device, folder, flags=flags, **mode)
    replay = [sys.executable, Path(__file__).parents[1] / "jobs/saving_replay.py", device, folder]
    replayed = json.loads(subprocess.check_output(replay, env=os.environ | mode))
    launches = {each.kernel: each for each in read_folder(folder)}
    return SimpleNamespace(job=job, folder=folder, launches=launches, replayed=replayed, device=device)


def test_each_problem_is_saved_once_and_counted(saving):
    assert saving.job.report == {"is_killed": saving.device == "cpu", "is_freed": True, "swallowed": []}
    assert len(list(saving.folder.iterdir())) == 4
    kinds = {name: each.kind for name, each in saving.launches.items()}
    assert kinds == dict.fromkeys(["in_place", "gather", "described"], "autotuned") | {
        "plain_double": "plain"
    }
    last_line = saving.job.said.splitlines()[-1]
    assert last_line.startswith(f"tunebase: saved 4 launches (0.0 MB) in {saving.folder}, skipped 2; reused")
    assert f"saved 0 launches (0.0 MB) in {saving.folder}, found 4 there already" in saving.job.said
    assert "no saved kernel matches --save-plain 'absent'" in saving.job.said


def test_a_skipped_launch_is_reported_with_its_remedy(saving):
    too_large = "its tensors take 16.0 MB, and the limit is 1 MB. To save it, give --save-limit-mb 17."
    assert f"plain_fill is not saved: {too_large}" in saving.job.said
    assert "plain_indirect is not saved: addresses holds addresses" in saving.job.said


def test_a_launch_has_the_problem_and_the_configs_that_the_hook_records(saving):
    saved = saving.launches["in_place"]
    results = [each for each in saving.job.results if each["kernel"] == "in_place"]
    assert [each["BLOCK"] for each in saved.configs] == [16, 32]
    assert saved.choice == saved.configs[0]
    assert saved.model == "tiny"
    assert {json.dumps(each["config"], sort_keys=True) for each in results} == {
        json.dumps(each, sort_keys=True) for each in saved.configs
    }
    assert all(each[name] == getattr(saved, name) for each in results for name in PROBLEM_MEMBERS)
    assert saving.launches["gather"].choice["BLOCK"] == 32
    plain = saving.launches["plain_double"]
    assert plain.configs == [plain.choice] == [{"num_warps": 2, "num_stages": 3}]
    assert plain.constants == {"BLOCK": 32, "FACTOR": 2}
    assert plain.specialization["passed num_warps"] == 2


def test_a_replay_starts_from_the_values_before_tuning_and_follows_its_config(saving):
    outputs = {name: each["outputs"] for name, each in saving.replayed.items()}
    assert outputs["in_place"] == [[list(range(1, 97))]] * 2
    assert outputs["gather"] == [[list(range(3, 4_000_000, 100_000))] * 2] * 2
    assert [run[-1] for run in outputs["described"]] == [[sum(range(512)) + tiles] for tiles in (4, 2)]
    for factor, (source, target) in zip((2, 3), outputs["plain_double"], strict=True):
        assert source[20:] == target == [value * factor for value in range(1001, 1021)]


def test_layouts_are_kept_and_only_what_a_launch_needs_is_saved(saving):
    assert saving.replayed["gather"]["layouts"] == [[[100_000], 12], [[1], 0]]
    assert saving.replayed["plain_double"]["layouts"] == [[[1], 4], [[1], 4]]
    assert max(each.size for each in saving.launches.values()) < 20_000


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("launch.json", lambda text: text.replace(b'"version": 1', b'"version": 2'), "version 2.*Upgrade"),
        ("launch.json", lambda text: text[:40], "damaged .launch.json"),
        ("launch.json", lambda text: text.replace(b'"choice"', b'"other"'), "damaged.*choice"),
        ("memory", lambda content: content[1:], "damaged .memory has 383 bytes of 384"),
        ("memory", lambda content: content[::-1], "damaged .memory has changed"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(saving, tmp_path, name, change, words):
    copy = shutil.copytree(saving.launches["in_place"].path, tmp_path / "copy.launch")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(TunebaseError, match=words):
        read_folder(tmp_path)[0].read("memory")


def test_one_rank_writes_a_launch_and_the_others_leave_it_alone(saving, tmp_path):
    first, second = (LaunchWriter(tmp_path / "shared.launch") for _ in range(2))
    assert first.lock()
    assert not second.lock()
    first.write("memory", [b"first"])
    second.close()
    LaunchWriter(tmp_path / "abandoned.launch").close()
    remove_unfinished(tmp_path)
    with pytest.raises(TunebaseError, match="holds no saved launches"):
        read_folder(tmp_path)
    saved = first.finish(replace(saving.launches["gather"], path=first.path))
    first.close()
    late = LaunchWriter(first.path)
    assert not late.lock()
    late.close()
    assert read_folder(tmp_path) == [saved]
    assert list(tmp_path.iterdir()) == [first.path]


def test_options_that_cannot_work_stop_the_job_at_its_start(fleet):
    for options, words in [
        ({"save_launches": __file__}, "it is a file"),
        ({"save_plain": "kernel"}, "need --save-launches"),
        ({"save_launches": "folder", "save_limit_mb": 0}, "save_limit_mb"),
        ({"save_launches": "folder", "reuse": True, "wider": True}, "Leave one of them out"),
        ({"wider": True}, "needs --reuse"),
    ]:
        with pytest.raises(TunebaseError, match=words):
            tunebase.capture(fleet.url, **options)
