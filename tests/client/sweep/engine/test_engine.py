"""Sources of candidates, several timing processes and the spare, in real processes under the interpreter."""

import itertools
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from tunebase._tuning.process.deadlines import Deadlines
from tunebase.sweep.engine.engine import SweepEngine
from tunebase.sweep.engine.finals import FinalState
from tunebase.sweep.engine.protocols import ExtraFinalist
from tunebase.sweep.engine.supervisor import ProcessLost
from tunebase.sweep.job.history import ServerRanking
from tunebase.sweep.job.prior_results import PriorResults
from tunebase.sweep.job.recording import SweepRecorder
from tunebase.sweep.job.winner import choose_winner
from tunebase.sweep.search.domain import EnumeratedDomain

HOW = [*"abcdef", "slow", "wrong", "leaks", "hungry", "huge", "aborts", "killed", "waits"]


class ScriptedSource:
    def __init__(self, generations, extra_finalists, is_late):
        self.seen = []
        self._generations = iter(generations)
        self._extra_finalists = extra_finalists
        self._is_late = is_late

    def propose(self, outcomes):
        self.seen.append(sorted(HOW[each] for each in outcomes))
        return {HOW.index(how): {"how": how} for how in next(self._generations, [])}

    def time_is_up(self):
        return self._is_late()

    def extra_finalists(self, outcomes):
        if self._extra_finalists is None:
            return None
        return {
            HOW.index(how): ExtraFinalist({"how": how}, **facts)
            for how, facts in self._extra_finalists.items()
        }


@contextmanager
def started_engine(interpreted, specs, log, gpus):
    with interpreted() as read_spec:
        engine = SweepEngine(read_spec(specs / "several_gpus.py", CALL_LOG=log), Deadlines(), 1, gpus)

    def sweep(*generations, extra_finalists=None, is_late=lambda: False):
        rows, source = [], ScriptedSource(generations, extra_finalists, is_late)
        listener = SimpleNamespace(result=rows.append, warn=pytest.fail)
        plan = description.plan
        nothing_stored = PriorResults(ServerRanking(), plan, EnumeratedDomain(plan, plan.keys[0], bool), None)
        report = choose_winner(engine.sweep(plan.keys[0], listener, source), nothing_stored)
        screens, finals = (
            {row.config["how"]: row for row in rows if row.stage == stage} for stage in ("screen", "final")
        )
        return SimpleNamespace(rows=rows, screens=screens, finals=finals, report=report, source=source)

    def processes(what):
        """The process and GPU of each logged call."""
        return [tuple(line.split()[1:]) for line in log.read_text().splitlines() if line.split()[0] == what]

    with closing(engine):
        description = engine.start()
        yield SimpleNamespace(sweep=sweep, processes=processes, description=description, log=log)


@pytest.fixture(scope="module")
def one(interpreted, specs, tmp_path_factory):
    with started_engine(interpreted, specs, tmp_path_factory.mktemp("one") / "calls", None) as made:
        yield made


@pytest.fixture(scope="module")
def several(interpreted, specs, tmp_path_factory):
    with started_engine(
        interpreted, specs, tmp_path_factory.mktemp("several") / "calls", ["4", "7", "5"]
    ) as made:
        made.swept = made.sweep([*"abcdef", "wrong", "aborts"], extra_finalists={})
        yield made


def test_each_generation_sees_the_outcomes_before_it_and_a_source_may_want_no_final(one):
    swept = one.sweep("ab", "bc")
    assert swept.source.seen == [[], ["a", "b"], ["a", "b", "c"]]
    assert sorted((row.config["how"], row.generation) for row in swept.rows) == [("a", 0), ("b", 0), ("c", 1)]
    assert swept.report.winner is None


def test_when_time_is_up_the_rest_is_dropped_and_the_final_is_held(one):
    asked = itertools.count()

    def is_late():
        if next(asked):  # the halt has been sent by now
            one.log.with_name("go").touch()
        return True

    one.sweep()  # so that no earlier timings change the order
    swept = one.sweep([*"ab", "waits", *"cd"], "e", extra_finalists={}, is_late=is_late)
    assert not swept.screens.keys() & set("cde")
    assert swept.source.seen == [[]]
    assert swept.report.winner
    assert set(one.sweep("ab").screens) == {"a", "b"}


def test_extra_finalists_skip_the_screening_but_not_the_check(one):
    known = {"a": 1.0, "b": 1.0, "c": 1.0, "d": 9.0, "wrong": 0.9}
    extra_finalists = {how: {"latency_ms": ms} for how, ms in known.items()} | {"slow": {"required": True}}
    swept = one.sweep(extra_finalists=extra_finalists)
    assert not swept.screens
    statuses = {how: row.outcome.status for how, row in swept.finals.items()}
    assert statuses == dict.fromkeys([*"abc", "slow"], "ok") | {"wrong": "wrong_result"}
    assert swept.report.winner.checked


def test_running_out_of_memory_is_retried_once_in_a_clean_process(one):
    screens = one.sweep(["leaks"], ["hungry"], ["huge"], ["a"]).screens
    statuses = {how: row.outcome.status for how, row in screens.items()}
    assert statuses == {"leaks": "ok", "hungry": "ok", "huge": "out_of_resources", "a": "ok"}
    assert len(set(one.processes("hungry"))) == 2
    assert len(one.processes("huge")) == len(set(one.processes("huge"))) == 2


def test_a_process_that_the_host_kills_is_also_given_a_second_try(one):
    assert "SIGKILL" in one.sweep(["killed"]).screens["killed"].outcome.error
    assert len(one.processes("killed")) == 2


def test_a_spare_has_loaded_the_spec_before_the_fault(one):
    one.sweep("a")
    working = one.processes("a")[-1]
    deadline = time.monotonic() + 60
    while one.processes("loaded")[-1] == working:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    spare = one.processes("loaded")[-1]
    assert one.sweep(["aborts"], "a").screens["aborts"].outcome.status == "crashed"
    assert one.processes("a")[-1] == spare
    assert one.processes("loaded").count(spare) == 1


def test_each_config_is_screened_once_on_one_of_the_gpus(several):
    screens = [row for row in several.swept.rows if row.stage == "screen"]
    assert sorted(row.config["how"] for row in screens) == sorted([*"abcdef", "wrong", "aborts"])
    assert {row.gpu for row in screens} == {0, 1}
    for row in screens:
        how = row.config["how"]
        assert several.processes(how)[0][1] == "45"[row.gpu]
        assert row.outcome.status == {"wrong": "wrong_result", "aborts": "crashed"}.get(how, "ok")


def test_the_fastest_of_each_gpu_are_timed_together_on_the_first(several):
    on_first, elsewhere = (
        {
            row.outcome.candidate: row.outcome
            for row in several.swept.rows
            if (row.stage, row.gpu) == ("final", gpu)
        }
        for gpu in (0, 1)
    )
    assert min(elsewhere.values(), key=lambda each: each.latency_ms).candidate in on_first
    assert len({outcome.samples for outcome in on_first.values()}) == 1
    assert several.swept.report.winner == min(on_first.values(), key=lambda each: each.latency_ms)


def test_a_gpu_of_another_model_is_left_for_another_engine(several):
    assert several.description.other_models == ("7",)
    assert "7" not in {gpu for how in HOW for _, gpu in several.processes(how)}


def test_each_gpu_has_a_run_and_they_share_a_group(several, server):
    recording = SweepRecorder(several.description, url=server.url)
    for row in several.swept.rows:
        recording.record(row)
    assert recording.close()
    runs = server.items("runs")
    assert sorted(run["gpu"]["uuid"] for run in runs) == ["GPU-4", "GPU-5"]
    assert runs[0]["group"] == runs[1]["group"] is not None
    (best,) = server.items("best")
    assert best["config"]["how"] in several.swept.finals


def test_running_out_of_memory_in_a_final_is_retried_once():
    final, loss = (
        FinalState(0, {1: 1.0}),
        ProcessLost(1, "out_of_resources", "out of memory", lacked_memory=True),
    )
    assert final.take(loss) is None
    assert final.request().contenders == [1]
    assert final.take(loss).status == "out_of_resources"
    assert final.request() is None
