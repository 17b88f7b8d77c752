"""The engine's feeds, several timing processes and the spare, in real processes under the interpreter."""

import itertools
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tunebase._tuning.process.deadlines import Deadlines
from tunebase.sweep.engine.engine import Engine
from tunebase.sweep.engine.finals import FinalField
from tunebase.sweep.engine.protocols import Entrant
from tunebase.sweep.engine.supervisor import Lost
from tunebase.sweep.job.recording import SweepRecorder
from tunebase.sweep.spec.loading import find_spec_file
from tunebase.sweep.worker.messages import Outcome

HOW = [*"abcdef", "slow", "wrong", "leaks", "hungry", "huge", "aborts", "killed", "waits"]


class ScriptedFeed:
    def __init__(self, generations, entrants, is_late):
        self.seen = []
        self._generations = iter(generations)
        self._entrants = entrants
        self._is_late = is_late

    def propose(self, outcomes):
        self.seen.append(sorted(HOW[each] for each in outcomes))
        return {HOW.index(how): {"how": how} for how in next(self._generations, [])}

    def time_is_up(self):
        return self._is_late()

    def entrants(self, outcomes):
        if self._entrants is None:
            return None
        return {HOW.index(how): Entrant({"how": how}, **facts) for how, facts in self._entrants.items()}


@contextmanager
def bench(specs, log, gpus):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        patch.setenv("CALL_LOG", str(log))
        engine = Engine(find_spec_file(str(specs / "several_gpus.py")), Deadlines(), 1, gpus)

    def sweep(*generations, entrants=None, is_late=lambda: False):
        rows, feed = [], ScriptedFeed(generations, entrants, is_late)
        listener = SimpleNamespace(row=rows.append, warn=pytest.fail)
        report = engine.sweep(introduction.plan.keys[0], listener, feed)
        screens, finals = (
            {row.config["how"]: row for row in rows if row.stage == stage} for stage in ("screen", "final")
        )
        return SimpleNamespace(rows=rows, screens=screens, finals=finals, report=report, feed=feed)

    def processes(what):
        """The process and GPU of each logged call."""
        return [tuple(line.split()[1:]) for line in log.read_text().splitlines() if line.split()[0] == what]

    with engine:
        introduction = engine.introduce()
        yield SimpleNamespace(sweep=sweep, processes=processes, introduction=introduction, log=log)


@pytest.fixture(scope="module")
def one(specs, tmp_path_factory):
    with bench(specs, tmp_path_factory.mktemp("one") / "calls", None) as made:
        yield made


@pytest.fixture(scope="module")
def several(specs, tmp_path_factory):
    with bench(specs, tmp_path_factory.mktemp("several") / "calls", ["4", "7", "5"]) as made:
        made.swept = made.sweep([*"abcdef", "wrong", "aborts"], entrants={})
        yield made


def test_each_generation_sees_the_outcomes_before_it_and_a_feed_may_want_no_final(one):
    swept = one.sweep("ab", "bc")
    assert swept.feed.seen == [[], ["a", "b"], ["a", "b", "c"]]
    assert sorted((row.config["how"], row.generation) for row in swept.rows) == [("a", 0), ("b", 0), ("c", 1)]
    assert swept.report.winner is None


def test_when_time_is_up_the_rest_is_dropped_and_the_final_is_held(one):
    asked = itertools.count()

    def is_late():
        if next(asked):  # the halt has been sent by now
            one.log.with_name("go").touch()
        return True

    one.sweep()  # so that no earlier timings change the order
    swept = one.sweep([*"ab", "waits", *"cd"], "e", entrants={}, is_late=is_late)
    assert not swept.screens.keys() & set("cde")
    assert swept.feed.seen == [[]]
    assert swept.report.winner
    assert set(one.sweep("ab").screens) == {"a", "b"}


def test_entrants_skip_the_screening_but_not_the_check(one):
    known = {"a": 1.0, "b": 1.0, "c": 1.0, "d": 9.0, "wrong": 0.9}
    entrants = {how: {"latency_ms": ms} for how, ms in known.items()} | {"slow": {"required": True}}
    swept = one.sweep(entrants=entrants)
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


def test_the_fastest_of_each_gpu_meet_on_the_first(several):
    meeting, elsewhere = (
        {
            row.outcome.candidate: row.outcome
            for row in several.swept.rows
            if (row.stage, row.gpu) == ("final", gpu)
        }
        for gpu in (0, 1)
    )
    assert min(elsewhere.values(), key=lambda each: each.latency_ms).candidate in meeting
    assert len({outcome.samples for outcome in meeting.values()}) == 1
    assert several.swept.report.winner == min(meeting.values(), key=lambda each: each.latency_ms)


def test_a_gpu_of_another_model_is_left_for_another_engine(several):
    assert several.introduction.other_models == ("7",)
    assert "7" not in {gpu for how in HOW for _, gpu in several.processes(how)}


def test_each_gpu_has_a_run_and_they_share_a_group(several, server):
    recording = SweepRecorder(several.introduction, url=server.url)
    for row in several.swept.rows:
        recording.record(row)
    assert recording.close()
    runs = server.items("runs")
    assert sorted(run["gpu"]["uuid"] for run in runs) == ["GPU-4", "GPU-5"]
    assert runs[0]["group"] == runs[1]["group"] is not None
    (best,) = server.items("best")
    assert best["config"]["how"] in several.swept.finals


def test_a_copy_enters_the_final_only_in_place_of_a_failed_original():
    field = FinalField(0, {1: 1.0, 2: 1.0, 3: 2.0}, stand_ins={2: 1})
    assert field.request().contenders == [1, 3]
    field.take(Outcome(1, "crashed"))
    assert field.request().contenders == [2, 3]


def test_running_out_of_memory_in_a_final_is_retried_once():
    field, loss = (
        FinalField(0, {1: 1.0}, {}),
        Lost(1, "out_of_resources", "out of memory", lacked_memory=True),
    )
    assert field.take(loss) is None
    assert field.request().contenders == [1]
    assert field.take(loss).status == "out_of_resources"
    assert field.request() is None
