"""The compile pool, with real Triton compiling for a named target behind a stub driver."""

from collections import Counter

import pytest

from tunebase._tuning.process.deadlines import Deadlines


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pool")


@pytest.fixture(scope="module")
def run_stubbed(run_sweep, specs, folder):
    def run(log, how, deadlines=None):
        (folder / log).touch()
        environment = {"TRITON_CACHE_DIR": folder / "cache", "COMPILE_LOG": folder / log, "HOW": how}
        return run_sweep(specs / "stub_gpu.py", deadlines, TRITON_INTERPRET=0, **environment)

    return run


@pytest.fixture(scope="module")
def cold(run_stubbed):
    return run_stubbed("cold.log", "plain,alike,two kernels,large,assert,abort,killed,made on the spot")


def test_each_specialisation_compiles_once_across_configs_and_keys(cold, folder):
    # 128 and 256 specialise alike, and 129 does not. The pool cannot find a kernel that `run` makes.
    compiled = Counter((folder / "cold.log").read_text().splitlines())
    assert compiled == {
        "square_kernel pool": 2,
        "clear_kernel pool": 1,
        "doomed_kernel pool": 1,
        "made_kernel pool": 1,  # defined by the call, so it travels with its code
    }
    assert all(report.winner for report in cold.reports)


def test_a_result_has_its_compile_time_and_resources(cold):
    rows = cold.by("how")
    resources = rows["plain"].outcome.resources
    assert (resources.registers, resources.spills) == (40, 2)
    assert 0 < resources.shared_bytes <= 8192
    assert resources.launches == [{"name": "square_kernel", "num_warps": 4, "num_stages": 3, "num_ctas": 1}]
    assert 0 < rows["plain"].compile_s < rows["two kernels"].compile_s
    assert len(rows["two kernels"].outcome.resources.launches) == 2
    assert not rows["plain"].outcome.checked


@pytest.mark.parametrize("key", [0, 1])
@pytest.mark.parametrize(
    ("how", "status", "words"),
    [
        ("large", "out_of_resources", "shared memory"),
        ("assert", "compile_error", "this config is not supported"),
        ("abort", "crashed", "the compiler was killed by SIGABRT"),
    ],
)
def test_a_failed_compilation_costs_one_row_a_key(cold, key, how, status, words):
    outcome = cold.by("how", key=key)[how].outcome
    assert outcome.status == status
    assert words in outcome.error


def test_a_compiler_that_the_host_kills_is_given_a_second_try(cold):
    assert cold.by("how")["killed"].outcome.status == "ok"


def test_a_kernel_that_cannot_fit_is_not_assembled(cold, folder):
    assert cold.by("how")["large"].outcome.resources.shared_bytes > 8192
    assert len(list(folder.glob("cache/*/square_kernel.cubin"))) == 2


def test_rules_see_the_target(cold):
    target = cold.description.target
    assert (target.backend, target.arch, target.max_shared_bytes) == ("cuda", 90, 8192)


def test_a_kernel_that_no_name_leads_to_is_covered_or_warned_of(cold):
    (revision,) = {row.revision for row in cold.rows}
    assert "def square_kernel" in revision.source
    assert ("def made_kernel" in revision.source) != bool(cold.warnings)


def test_a_warm_cache_compiles_nothing_and_a_hung_compiler_times_out(cold, run_stubbed, folder):
    warm = run_stubbed("warm.log", "plain,large,hang", Deadlines(compile_s=3))
    rows = warm.by("how")
    assert (folder / "warm.log").read_text() == ""
    assert rows["plain"].compile_s == cold.by("how")["plain"].compile_s
    assert rows["large"].outcome.error == cold.by("how")["large"].outcome.error
    assert (rows["hang"].outcome.status, rows["hang"].outcome.error) == (
        "timeout",
        "compiling took more than 3 s",
    )
