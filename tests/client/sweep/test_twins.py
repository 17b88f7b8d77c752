"""Configs that compile to one binary and launch alike share a timing. The driver is a stub."""

import pytest

from tunebase.sweep.job.recording import SweepRecorder

ALIKE = {"original", "clamped", "no loop to pipeline"}


@pytest.fixture(scope="module")
def swept(run_engine, specs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    environment = {"TRITON_CACHE_DIR": folder, "COMPILE_LOG": folder / "log", "CUDA_VISIBLE_DEVICES": ""}
    return run_engine(specs / "twins.py", TRITON_INTERPRET=0, **environment)


def test_twins_share_the_timing_of_whichever_came_first(swept):
    screened, copies = swept.by("how"), swept.by("how", "copied")
    (original,) = (screened[how] for how in ALIKE & screened.keys())
    assert copies.keys() == ALIKE - screened.keys()
    for copy in copies.values():
        assert (copy.copied_from, copy.outcome.latency_ms) == (original.config, original.outcome.latency_ms)
    assert not copies.keys() & swept.by("how", "final").keys()


def test_the_baseline_and_configs_that_differ_in_any_other_work_are_timed(swept):
    others = [row.outcome for how, row in swept.by("how").items() if how not in ALIKE]
    assert [outcome.status for outcome in others] == ["ok"] * 10


def test_a_stored_copy_names_its_original(swept, server):
    recording = SweepRecorder(swept.introduction, url=server.url)
    for row in swept.rows:
        recording.record(row)
    recording.close()
    copies = [result for result in server.items("results") if result["stage"] == "copied"]
    (original,) = {copy["facts"]["copied_from"]["how"] for copy in copies}
    assert {original, *(copy["config"]["how"] for copy in copies)} == ALIKE
