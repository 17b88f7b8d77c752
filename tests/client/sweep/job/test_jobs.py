"""Whole sweeps against a real server: what is skipped, searched, sharded and confirmed."""

import json
import os
import shutil
import socket
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from support.commands import output_of
from support.records import new_run, result
from support.server import Server
from tunebase import Client, Recorder, TunebaseError
from tunebase._http.destination import resolve
from tunebase._spool import sender as _sender
from tunebase._spool.folder import spool_folder
from tunebase._tuning.process.fork_server import ForkServer
from tunebase.cli import app
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.job.progress import JobListener
from tunebase.sweep.job.run import run_job
from tunebase.sweep.spec.loading import find_spec_file

BLOCKS = [16, 32, 64, 128, 256]
HUGE = {"B": list(range(1, 11)), "a": 10**10, "b": 10**10}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("jobs") / "server.db") as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def _interpreted(interpreted):
    with interpreted():
        yield


class Kernel:
    """A spec file of its own, and the command that sweeps it."""

    def __init__(self, folder, server, capsys):
        self.name = f"k{uuid.uuid4().hex}"
        self.spec = Path(shutil.copy(Path(__file__).parents[1] / "specs" / "tunable.py", folder))
        self._server, self._capsys, self._settings = server, capsys, {"name": self.name}

    def set(self, **settings):
        self._settings |= settings
        self.spec.with_name("settings.json").write_text(json.dumps(self._settings))

    def command(self, *arguments):
        self._capsys.readouterr()
        app(["sweep", str(self.spec), *map(str, arguments)], standalone_mode=False)
        self.out, self.err = self._capsys.readouterr()

    def sweep(self, *arguments, url=None):
        """The results that it added."""
        before = {(each["run_id"], each["seq"]) for each in self.stored("results")}
        self.command("--url", url or self._server.url, "--format", "json", *arguments)
        self.winners = json.loads(self.out)
        return [each for each in self.stored("results") if (each["run_id"], each["seq"]) not in before]

    def stored(self, route):
        return self._server.items(route, kernel=self.name)


@pytest.fixture
def kernel(tmp_path, server, capsys):
    return Kernel(tmp_path, server, capsys)


def sizes(results, stage="screen"):
    return sorted(each["config"]["B"] for each in results if each["stage"] == stage)


def test_only_what_is_new_is_timed(kernel):
    kernel.set(space={"B": [1, 2, 3, 4, 5, 6, 13]}, baseline={"B": 1})
    first = kernel.sweep()
    assert sizes(first) == [1, 2, 3, 4, 5, 6, 13]
    assert "rule" not in kernel.err
    winners = kernel.winners

    assert kernel.sweep("--verbose") == []
    assert kernel.winners == winners
    assert "skipped, known as crashed: B=13" in kernel.err
    assert len(kernel.stored("runs")) == 1

    kernel.set(space={"B": [8, 1, 2, 3, 4, 5, 6, 13]})
    more = kernel.sweep()
    assert sizes(more) == [8]
    assert set(sizes(more, "final")) - {8} == set(sizes(first, "final"))
    assert kernel.stored("best")[0]["confirmed"]

    confirming = kernel.sweep("--confirm")
    assert sizes(confirming) == [13]
    assert sizes(confirming, "final") == sizes(more, "final")
    assert sizes(kernel.sweep("--remeasure")) == [1, 2, 3, 4, 5, 6, 8, 13]


def test_a_rerun_leaves_an_unconfirmed_winner_to_confirm(kernel):
    for size in 1, 2:
        kernel.set(space={"B": [size]})
        kernel.sweep()
    kernel.set(space={"B": [1, 2]})
    assert kernel.sweep() == []
    assert "--confirm to do that" in kernel.err
    assert sizes(kernel.sweep("--confirm"), "final") == [1, 2]
    assert kernel.stored("best")[0]["confirmed"]


def test_the_table_follows_bans_and_pins(kernel, server):
    kernel.set(space={"B": [1, 2, 3]})
    kernel.sweep()
    with Client(server.url) as client:
        client.rule("ban", kernel=kernel.name, config={"B": 2})
        assert kernel.sweep() == []
        kernel.set(space={"B": [1, 2, 3, 4]})
        assert 2 not in sizes(kernel.sweep(), "final")
        assert kernel.winners[0]["config"] == kernel.stored("best")[0]["config"] != {"B": 2}

        client.rule("pin", kernel=kernel.name, config={"B": 3})
    kernel.set(space={"B": [1, 2, 3, 4, 5]}, fastest=5)
    assert sizes(kernel.sweep()) == [5]
    assert kernel.winners[0]["config"] == {"B": 3}
    assert kernel.sweep() == []


def test_several_gpus_end_with_the_servers_winner_and_a_rerun_adds_nothing(kernel, monkeypatch):
    monkeypatch.setattr(ForkServer, "visible_gpus", lambda _: ["0", "1"])
    kernel.set(space={"B": list(range(20, 32))}, baseline={"B": 1})
    kernel.sweep()
    assert len(kernel.stored("runs")) >= 2
    assert kernel.winners[0]["config"] == kernel.stored("best")[0]["config"]
    assert kernel.winners[0]["baseline_ms"]
    assert kernel.sweep() == []


def test_a_copy_is_known_until_no_timing_is_left_in_the_space(kernel, server):
    kernel.set(space={"B": [1]})
    timed = kernel.sweep()[0]
    (run,) = kernel.stored("runs")
    environment = {name: run[name] for name in ("versions", "timing")} | {"device": {"name": timed["device"]}}
    with Recorder(url=server.url, **environment) as recorder:
        facts = {name: timed[name] for name in ("kernel", "kernel_hash", "key", "latency_ms")}
        recorder.log(**facts, config={"B": 3}, stage="copied")
    kernel.set(space={"B": [1, 3]})
    assert kernel.sweep() == []
    kernel.set(space={"B": [3]})
    assert sizes(kernel.sweep()) == [3]
    assert kernel.sweep() == []


def test_a_joint_final_that_can_confirm_nothing_is_held_only_after_new_results(kernel, server):
    kernel.set(space={"B": [2]})
    kernel.sweep()
    kernel.set(space={"B": [1, 3]})
    kernel.sweep("--shard", "0/2")
    options = JobOptions(spec=find_spec_file(str(kernel.spec)), url=server.url, joint_final="only")
    assert run_job(replace(options, changed_keys=frozenset({0})), JobListener())[0].run_id
    [again] = run_job(options, JobListener())
    assert again.run_id is None
    assert again.keys[0].winner


def test_timings_that_were_never_checked_do_not_stand_once_there_is_a_reference(kernel):
    kernel.set(space={"B": [1, 2]})
    kernel.sweep()
    kernel.set(checks=True)
    assert sizes(kernel.sweep()) == [1, 2]
    assert kernel.sweep() == []


def test_a_launcher_that_raised_on_every_config_is_tried_again(kernel):
    kernel.set(space={"B": [1, 2]}, factor=None)
    with pytest.raises(TunebaseError, match="No config worked"):
        kernel.sweep()
    with pytest.raises(TunebaseError, match="nothing to confirm"):
        kernel.sweep("--confirm")
    kernel.set(factor=1)
    assert sizes(kernel.sweep()) == [1, 2]


def test_a_key_with_no_winner_is_in_the_table_with_the_reason(kernel, server):
    kernel.set(space={"B": [1, 2]}, sizes=[1, 13], checks=True)
    for flags, why in (([], ": "), ([], " in earlier sweeps"), (["--confirm"], " in earlier sweeps")):
        kernel.command("--url", server.url, *flags)
        assert f"n=13 no winner 2 wrong_result{why}" in " ".join(kernel.out.split())
    kernel.sweep()
    assert [each["key"] for each in kernel.winners] == [{"n": 1}]


@pytest.fixture
def dead_port(server, monkeypatch):
    """A socket that refuses connections. What was spooled for it goes to the real server in the end."""
    monkeypatch.setattr(_sender, "CLOSING_PATIENCE_S", 0.1)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        yield port, url
        for sender in [each for each in _sender._senders.values() if each.destination.url == url]:
            sender.connection.destination = resolve(server.url)
            sender.connection.close()


def test_with_the_server_down_it_spools_and_the_spool_then_counts_as_known(kernel, server, dead_port):
    _, url = dead_port
    kernel.set(space={"B": [1, 2]})
    with pytest.raises(TunebaseError, match=r"--confirm needs the earlier results\. Cannot reach"):
        kernel.sweep("--confirm", url=url)
    assert kernel.sweep(url=url) == []
    assert kernel.err.count("Going on without") == 1
    assert len(kernel.winners) == 1

    shutil.copytree(spool_folder(resolve(url)), spool_folder(resolve(server.url)))
    assert sizes(kernel.sweep()) == [1, 2]
    assert "2 known already" in kernel.err


def test_a_history_search_keeps_to_its_space_and_says_that_it_borrows(kernel, server):
    kernel.set(space={"B": list(range(1, 13))})
    assert len(sizes(kernel.sweep("--search", "history", "--budget", 1))) == 1
    assert "so the search is random" in kernel.err

    kernel.name += "_with_history"
    kernel.set(name=kernel.name)
    # The rules remove 7, and the space lacks 99.
    latencies = {7: 1.0, 99: 1.0, 11: 1.1, 4: 1.2} | dict.fromkeys((1, 2, 3, 5, 6), 3.0)
    timed = [(n, size) for n in (2, 4, 8) for size in latencies]
    rows = [
        result(seq, kernel.name, key={"n": n}, config={"B": size}, latency_ms=latencies[size])
        for seq, (n, size) in enumerate(timed)
    ]
    server.post(new_run(), rows)
    assert sizes(kernel.sweep("--search", "history", "--budget", 2)) == [4, 11]
    assert "Borrowed from NVIDIA H100" in kernel.err
    assert kernel.sweep("--search", "history", "--budget", 2) == []


def test_a_silent_server_is_waited_for_once(kernel, dead_port, monkeypatch):
    port, url = dead_port
    port.listen()
    monkeypatch.setattr("tunebase.sweep.job.history._FIRST_ANSWER_S", 0.1)
    kernel.set(space={"B": [1, 2]})
    kernel.sweep("--shard", "0/1", url=url)
    assert kernel.err.count("did not answer within") == 1
    assert len(kernel.winners) == 1


def test_a_token_that_may_only_write_still_sweeps(kernel, tmp_path, monkeypatch):
    kernel.set(space={"B": [1, 2]})
    with Server(tmp_path / "guarded.db", env={"TUNEBASE_ADMIN_TOKEN": "an-admin-token-for-tests"}) as guarded:
        token = output_of("token", "create", "worker", "--scope", "write", "--db", guarded.db)
        monkeypatch.setenv("TUNEBASE_TOKEN", token.strip())
        kernel.sweep(url=guarded.url)
        assert "answered 403" in kernel.err
        assert guarded.count() == 4


def test_the_last_shard_holds_the_joint_final(kernel):
    kernel.set(space={"B": [1, 2, 3, 4, 5, 6, 8, 9]}, baseline={"B": 1})
    shares = []
    for shard in "2/3", "0/3":
        shares.append(kernel.sweep("--shard", shard))
        assert not kernel.stored("best")[0]["confirmed"]
        assert "only this shard's winners" in kernel.err
    assert not set(sizes(shares[0], "final")) & set(sizes(shares[1], "final"))
    shares.append(kernel.sweep("--shard", "1/3"))

    assert sorted(size for share in shares for size in sizes(share)) == [1, 2, 3, 4, 5, 6, 8, 9]
    assert sorted(len(sizes(share)) for share in shares) == [2, 3, 3]
    assert kernel.stored("best")[0]["confirmed"]
    assert kernel.winners[0]["baseline_ms"]
    runs = kernel.stored("runs")
    assert {run["shard"] for run in runs} == {"0/3", "1/3", "2/3", None}
    assert len({run["group"] for run in runs} - {None}) == 1
    assert kernel.sweep("--shard", "0/3") == []


def test_confirming_after_a_lost_shard_says_what_is_missing_and_confirms_nothing(kernel):
    kernel.set(space={"B": [1, 2, 3, 4, 5, 6, 8, 9]}, baseline={"B": 1})
    timed = [size for shard in ("0/3", "2/3") for size in sizes(kernel.sweep("--shard", shard))]
    said = f"nobody timed {8 - len(timed)} configs of shard 1/3"

    assert sizes(kernel.sweep("--confirm"), "final")
    assert (kernel.winners[0]["missing_configs"], kernel.winners[0]["missing_shards"]) == (
        8 - len(timed),
        ["1/3"],
    )
    assert said in kernel.err
    assert not kernel.stored("best")[0]["confirmed"]
    for output in "table", "csv":
        kernel.command("--url", kernel._server.url, "--confirm", "--format", output)
        assert said in " ".join(kernel.out.split())

    kernel.sweep("--shard", "1/3")
    assert kernel.stored("best")[0]["confirmed"]
    kernel.sweep("--confirm")
    assert (kernel.winners[0]["missing_configs"], kernel.winners[0]["caveat"]) == (0, None)


@pytest.mark.parametrize(("budget", "count"), [("4", 2), ("0.001s", None)])
def test_confirming_a_search_misses_only_what_its_budget_would_have_timed(kernel, budget, count):
    kernel.set(space=HUGE)
    search = ("--search", "random", "--budget", budget)
    kernel.sweep("--shard", "0/2", *search)
    kernel.sweep("--confirm", *search)
    assert (kernel.winners[0]["missing_configs"], kernel.winners[0]["missing_shards"]) == (count, ["1/2"])
    kernel.sweep("--shard", "1/2", *search)
    kernel.sweep("--confirm", *search)
    assert kernel.winners[0]["missing_configs"] == 0


def test_a_baseline_that_was_only_screened_is_held_against_the_winners_screen(kernel, server):
    kernel.set(space={"B": [2]})
    screen, final = sorted(kernel.sweep(), key=lambda each: each["stage"] == "final")
    (run,) = kernel.stored("runs")
    environment = {name: run[name] for name in ("versions", "timing")} | {"device": {"name": final["device"]}}
    with Recorder(url=server.url, **environment) as recorder:
        problem = {name: screen[name] for name in ("kernel", "kernel_hash", "key")}
        recorder.log(**problem, config={"B": 2}, latency_ms=final["latency_ms"] * 5, stage="final")
        recorder.log(**problem, config={"B": 1}, latency_ms=screen["latency_ms"] * 2)
    kernel.set(baseline={"B": 1})
    assert kernel.sweep() == []
    assert kernel.winners[0]["speedup"] == pytest.approx(2)


def test_shards_with_a_time_budget_hold_a_joint_final_once_all_have_ended(kernel, monkeypatch):
    kernel.set(space={"B": list(range(20, 220))}, baseline={"B": 1})
    variables = {"JOB_ID": 77, "TASK_COUNT": 2, "TASK_MIN": 1, "TASK_MAX": 2}
    for task in 1, 2:
        for name, value in (variables | {"TASK_ID": task}).items():
            monkeypatch.setitem(os.environ, f"SLURM_ARRAY_{name}", str(value))
        assert (
            0 < len(sizes(kernel.sweep("--shard", "auto", "--budget", "0.001s", "--search", "random"))) < 50
        )
        assert kernel.stored("best")[0]["confirmed"] == (task == 2)
    assert {run["group"] for run in kernel.stored("runs")} == {"slurm-77"}
    assert kernel.winners[0]["baseline_ms"]


@pytest.mark.parametrize("search", ["random", "tpe"])
@pytest.mark.parametrize("space", [{"B": list(range(20, 60))}, HUGE], ids=["small", "huge"])
def test_a_budget_covers_the_same_configs_on_a_rerun(kernel, search, space):
    kernel.set(space=space, baseline={"B": 99})
    results = kernel.sweep("--search", search, "--budget", 6, "--seed", 3)
    screened = [each for each in results if each["stage"] == "screen" and not each["baseline"]]
    assert len({each["config_hash"] for each in screened}) == len(screened) == 6
    assert 7 not in sizes(results)
    assert {each["generation"] for each in screened} == ({0} if search == "random" else set(range(5)))
    assert all(each["elapsed_s"] > 0 for each in results)
    assert kernel.winners[0]["speedup"]
    (run,) = kernel.stored("runs")
    assert (run["algorithm"], run["facts"]["search"]) == (search, {"budget_configs": 6, "seed": 3})
    assert run["search_space"]["size"] == (10**21 if space is HUGE else 40)

    assert kernel.sweep("--search", search, "--budget", 6, "--seed", 3) == []
    assert len(sizes(kernel.sweep("--search", search, "--budget", 8, "--seed", 3))) == 2


def test_a_huge_space_is_not_searched_exhaustively(kernel):
    kernel.set(space=HUGE)
    with pytest.raises(TunebaseError, match=r"1,000,000,000,000,000,000,000 configs.*--search random"):
        kernel.sweep()


def test_a_dry_run_plans_for_a_gpu_that_is_not_there(kernel):
    kernel.set(
        space={"B": BLOCKS, "N": BLOCKS, "K": BLOCKS, "num_stages": [1, 2, 3, 4, 5], "num_warps": [2, 4, 8]}
    )
    kernel.command("--dry-run", "--target", "hip:gfx942")
    assert "for hip:gfx942: 1,875 configs" in kernel.out
    assert "num_stages = 1, 3, 4, 5 becomes 2: AMD's pipeliner takes two stages." in kernel.out
    assert "Removing 1,500 duplicates leaves 375." in kernel.out
    kernel.command("--dry-run", "--target", "cuda:90", "--format", "json")
    assert json.loads(kernel.out)[0]["remaining"] == [1875]
    assert not Path(os.environ["TUNEBASE_HOME"]).exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--budget 0", "--budget takes"),
        ("--budget 1.5", "--budget takes"),
        ("--search best", "exhaustive, random, tpe"),
        ("--shard 4/4", "from 0 to N - 1"),
        ("--shard 0/2 --confirm", "Leave out --shard"),
        ("--shard 0/2 --ray auto", "Leave out --shard"),
        ("--confirm --remeasure", "Choose one"),
        ("--target cuda:90", "goes with --dry-run"),
        ("--dry-run --target h100", "such as cuda:90"),
    ],
)
def test_a_bad_flag_is_named(kernel, arguments, words):
    with pytest.raises(TunebaseError, match=words):
        kernel.command(*arguments.split())
