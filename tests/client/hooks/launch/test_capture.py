import gc
import os
import sys
import weakref

import pytest

import tunebase
from tunebase._spool import base_recorder
from tunebase.hooks.core import registry
from tunebase.hooks.triton import problem, recording


@pytest.fixture
def db(tmp_path):
    return tmp_path / "results.db"


@pytest.fixture
def place(fleet, tmp_path):
    return {"url": fleet.url, "tags": {"test": tmp_path.name}}


def stored(place, columns):
    runs = f"SELECT run_id FROM v_runs WHERE tags ->> 'test' = '{place['tags']['test']}'"
    with tunebase.Client(place["url"]) as client:
        return client.sql(
            f"SELECT {columns} FROM v_results WHERE run_id IN ({runs}) ORDER BY measured_at"
        ).rows


@pytest.mark.parametrize("has_search_path", [False, True])
def test_only_what_is_tuned_inside_the_block_is_recorded(tiny, place, monkeypatch, has_search_path):
    if not has_search_path:
        monkeypatch.delenv("PYTHONPATH")
    variables = dict(os.environ)
    tiny.tune(1)
    with tunebase.capture(**place, model="outer"):
        tiny.tune(2)
        with tunebase.capture(model="inner"):
            tiny.tune(3)
        tiny.tune(4)
    tiny.tune(5)
    assert dict(os.environ) == variables
    searches = [[2, "outer"], [3, "inner"], [4, "outer"]]
    assert stored(place, "key ->> 'n', model") == [search for search in searches for _ in range(3)]


def test_an_unknown_benchmarker_claims_no_more_than_it_shows(tiny, place):
    with tunebase.capture(**place):
        tiny.tune(1, tiny.make_kernel((float("inf"), 1.0, 2.0)))
        tiny.tune(2, tiny.make_kernel((lambda: 1.0,)))
        tiny.tune(3, tiny.make_kernel((float("inf"),)))
    rows = stored(place, "status, environment LIKE '%median', device")
    assert [row[:2] for row in rows] == [
        ["failed", 1],
        *[["ok", 1]] * 2,
        *[["ok", 0]] * 3,
        *[["failed", 0]] * 3,
    ]
    assert {row[2] for row in rows} == {"CPU (Triton interpreter)"}


def test_pruned_configs_count_in_the_search_space(tiny, place):
    with tunebase.capture(**place):
        tiny.tune(
            1, tiny.make_kernel(prune_configs_by={"early_config_prune": lambda configs, _, **__: configs[1:]})
        )
    with tunebase.Client(place["url"]) as client:
        (run,) = client.runs(tags=place["tags"])
    assert run["results"] == 2
    assert run["search_space"]["size"] == 3
    assert run["search_space"]["rules"] == [{"reason": "prune_configs_by", "removed": 1}]


def test_a_tuned_kernel_is_not_kept_alive(tiny, place):
    with tunebase.capture(**place):
        kernel = tiny.make_kernel()
        tiny.tune(1, kernel)
        reference = weakref.ref(kernel)
        del kernel
        gc.collect()
        assert reference() is None


@pytest.mark.parametrize(
    ("owner", "name"),
    [(problem, "key_of"), (recording.ConfigTiming, "_outcome"), (base_recorder, "encode_result")],
)
def test_a_broken_hook_costs_one_warning(tiny, place, monkeypatch, caplog, swallowed, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
    with tunebase.capture(**place):
        assert [tiny.tune(1), tiny.tune(2)] == [32, 32]
    (warning,) = caplog.messages
    assert "ZeroDivisionError" in warning
    swallowed.clear()


def test_ctrl_c_inside_a_hook_is_not_swallowed(tiny, place, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(problem, "key_of", interrupt)
    with tunebase.capture(**place), pytest.raises(KeyboardInterrupt):
        tiny.tune(1)


def test_an_unwritable_spool_costs_one_warning(tiny, db, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TUNEBASE_SPOOL", str(tmp_path / "file"))
    with tunebase.capture(db=db):
        assert tiny.tune(1) == 32
    (warning,) = caplog.messages
    assert "cannot be written" in warning


@pytest.mark.parametrize(
    ("version", "reason"), [("3.5.1", "the oldest is 3.6"), ("4.0.0", "Autotuner._bench is missing")]
)
def test_an_unsupported_release_gives_one_warning_and_is_left_alone(
    db, tmp_path, monkeypatch, caplog, version, reason
):
    name = f"tuner_{version[0]}"
    (tmp_path / f"{name}.py").write_text(
        f"__version__ = {version!r}\nclass Autotuner:\n  prune_configs = len"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry.HOOKS, name, registry.HOOKS["triton.runtime.autotuner"])
    with tunebase.capture(db=db):
        module = __import__(name)
        tunebase.capture().close()
    del sys.modules[name]
    (warning,) = caplog.messages
    assert f"{version} is not supported ({reason})" in warning
    assert module.Autotuner.prune_configs is len
    assert type(module.__loader__).__name__ == "SourceFileLoader"


def test_bad_arguments_are_refused_at_the_call(db):
    for arguments in {"url": "nonsense"}, {"db": db, "model": 3}, {"db": db, "tags": ["a"]}:
        with pytest.raises(tunebase.TunebaseError):
            tunebase.capture(**arguments)
    assert "TUNEBASE_CAPTURE" not in os.environ
