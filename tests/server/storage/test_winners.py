import itertools
import time

import pytest

from support.records import H100, new_kernel, new_run, result
from tunebase import Client
from tunebase._model.identity import config_hash

EARLY, LATE = {"measured_at": "2026-01-01T00:00:00Z"}, {"measured_at": "2026-01-02T00:00:00Z"}
FINAL = {"stage": "final"}


def post_runs(api, kernel, runs):
    """Each run is a list of (block, latency or status, further members)."""
    for host, rows in enumerate(runs):
        results = []
        for seq, (block, outcome, *more) in enumerate(rows):
            members = {"status": outcome} if isinstance(outcome, str) else {"latency_ms": outcome}
            results.append(result(seq, kernel, block, **members, **(more[0] if more else {})))
        api.post(new_run(host=f"gpu-{host}"), results)


CASES = {
    "the fastest": ([[(1, 2.0), (2, 1.0), (3, "compile_error")]], 2, 1.0),
    "one lucky sample among steady ones": ([[(1, 0.5), *[(1, 1.0)] * 4, (2, 0.9)]], 2, 0.9),
    "one lucky run among steady ones": ([[(1, 0.5), (2, 0.9)], [(1, 1.0)], [(1, 1.0)]], 2, 0.9),
    "a run counts once, however often it timed": ([[(1, 0.5)] * 9, [(1, 2.0)], [(1, 2.0), (2, 1.0)]], 2, 1.0),
    "final replaces screen": ([[(1, 0.5), (2, 0.6), (1, 1.0, FINAL), (2, 0.9, FINAL)]], 2, 0.9),
    "screened out": ([[(1, 0.5), (2, 0.4), (3, 0.6), (1, 1.0, FINAL), (2, 0.9, FINAL)]], 2, 0.9),
    "screened out here, a finalist there": ([[(1, 0.6), (2, 0.9, FINAL)], [(1, 0.8, FINAL)]], 1, 0.7),
    "slow finals do not lose to another's screens": (
        [*[[(1, 1.0), (2, 1.03), (1, 1.11, FINAL)]] * 2, [(1, 1.0), (2, 1.03)]],
        1,
        1.11,
    ),
    "fast finals do not beat another's screens": ([[(2, 1.03), (2, 0.78, FINAL)], [(1, 1.0)]], 1, 1.0),
    "finals decide while half the runs hold them": (
        [[(1, 1.0), (2, 1.1), (1, 1.2, FINAL), (2, 1.15, FINAL)], [(1, 1.0), (2, 1.1)]],
        2,
        1.125,
    ),
    "one lucky final among steady screens": (
        [[(1, 1.0, FINAL), (2, 0.01, FINAL)], *[[(1, 1.0), (2, 1.2)]] * 2],
        1,
        1.0,
    ),
    "a copied timing is no evidence": ([[(1, 0.1, {"stage": "copied"}), (2, 1.0)]], 2, 1.0),
    "wrong once is wrong": ([[(1, "wrong_result", EARLY)], [(1, 0.1, LATE), (2, 1.0)]], 2, 1.0),
    "crashed after its timing": ([[(1, 0.1, EARLY), (2, 1.0)], [(1, "crashed", LATE)]], 2, 1.0),
    "timed after its crash": ([[(1, 0.1, LATE), (2, 1.0)], [(1, "timeout", EARLY)]], 1, 0.1),
    "in one run, seq says what is later": ([[(1, 0.1, LATE), (1, "crashed", EARLY), (2, 1.0)]], 2, 1.0),
    "in one run, a retry clears a crash": ([[(1, "crashed"), (1, 0.1), (2, 1.0)]], 1, 0.1),
    "an ordinary error bars nothing": ([[(1, 0.1), (1, "runtime_error"), (2, 1.0)]], 1, 0.1),
    "a callable baseline never wins": ([[(1, 0.1, {"baseline": "callable"}), (2, 1.0)]], 2, 1.0),
    "named with no timing": ([[(1, "selected")], [(2, "selected")], [(2, "selected")]], 2, None),
    "a timing beats a name": ([[(1, "selected")], [(2, 1.0)]], 2, 1.0),
}


@pytest.mark.parametrize("case", CASES)
def test_the_winner_in_every_order_of_arrival(api, case):
    runs, block, latency_ms = CASES[case]
    for order in itertools.permutations(runs):
        kernel = new_kernel()
        post_runs(api, kernel, order)
        (best,) = api.items("best", kernel=kernel)
        assert (best["config"]["BLOCK"], best["latency_ms"]) == (block, pytest.approx(latency_ms))


@pytest.mark.parametrize("offset", [1.11, 0.75])
@pytest.mark.parametrize("slower_configs", [20, 5000], ids=["from results", "from summaries"])
def test_the_winner_its_ties_and_its_speed_up_are_within_one_stage(api, kernel, offset, slower_configs):
    screens = [(1, 1.0), (2, 1.001), (3, 1.03), (4, 2.0, {"baseline": "config"})]
    slower = [(10 + each, 1.04 + each / 1e5) for each in range(slower_configs)]
    with_a_final = [*screens, (1, offset, FINAL)]
    post_runs(api, kernel, [with_a_final] * 4 + [screens + slower])  # Enough to leave the winner no spread.
    (best,) = api.items("best", kernel=kernel)
    assert (best["config"], best["latency_ms"]) == ({"BLOCK": 1}, offset)
    assert (best["baseline_ms"], best["speedup"]) == pytest.approx((2 * offset, 2))
    (tie,) = best["ties"]
    assert (tie["config"], tie["latency_ms"]) == ({"BLOCK": 2}, pytest.approx(1.001 * offset))


def test_a_baseline_that_shares_no_stage_with_the_winner_gives_no_speed_up(api, kernel):
    post_runs(api, kernel, [[(1, 1.0, FINAL), (2, 2.0, {"baseline": "config"})]])
    (best,) = api.items("best", kernel=kernel)
    assert (best["baseline_ms"], best["speedup"]) == (None, None)


def test_a_tie_goes_to_the_lowest_hash(api):
    blocks = [101, 102, 103]
    for order in (blocks, blocks[::-1]):
        kernel = new_kernel()
        post_runs(api, kernel, [[(block, 1.0) for block in order]])
        assert api.items("best", kernel=kernel)[0]["config_hash"] == min(
            config_hash({"BLOCK": b}) for b in blocks
        )


def test_a_winner_that_turns_out_wrong_is_withdrawn(api, kernel):
    post_runs(api, kernel, [[(1, 1.0)]])
    assert len(api.items("best", kernel=kernel)) == 1
    post_runs(api, kernel, [[(1, "wrong_result")]])
    assert api.items("best", kernel=kernel) == []


def test_the_evidence(api, kernel):
    facts = {"samples": 10, "spread_ms": 0.01, "checked": True}
    baseline = (2, 3.0, {"baseline": "config"})
    post_runs(api, kernel, [[(1, 1.0, facts), baseline], [(1, 1.2, facts)], [(1, 1.4, facts)]])
    (best,) = api.items("best", kernel=kernel)
    expected = {"latency_ms": 1.2, "samples": 30, "runs": 3, "hosts": 3, "configs": 2, "baseline_ms": 3.0}
    assert {name: best[name] for name in expected} == expected
    assert (best["spread_ms"], best["speedup"]) == pytest.approx((0.2, 2.5))
    assert (best["checked"], best["confirmed"]) == (True, False)


def test_confirmed_once_every_runs_fastest_has_met_the_winner(api, kernel):
    def confirmed_after(rows):
        post_runs(api, kernel, [[(*row, FINAL) for row in rows]])
        return api.items("best", kernel=kernel)[0]["confirmed"]

    assert confirmed_after([(1, 1.0), (2, 1.1)])
    assert not confirmed_after([(3, 1.05), (4, 1.2)])
    assert confirmed_after([(1, 1.0), (3, 1.05)])


@pytest.mark.parametrize(
    ("other", "environments"),
    [
        ({"device": {"name": "nvidia_h100_80gb_hbm3", "driver": "580"}}, 1),
        ({"versions": {"triton": "3.6.1+git1234", "numpy": "2.4"}}, 1),
        ({"versions": {"triton": "3.7.0"}}, 2),
        ({"versions": {"triton": "3.6.0", "cuda": "13.0"}}, 2),
        ({"versions": None}, 2),
        ({"timing": {"statistic": "min"}}, 2),
        ({"device": {"name": "NVIDIA H100 NVL"}}, 2),
        ({"device": None}, 2),
    ],
)
def test_like_with_like(api, kernel, other, environments):
    api.post(new_run(), [result(0, kernel, 1, 2.0)])
    api.post(new_run(**other), [result(0, kernel, 2, 1.0)])
    assert len({best["environment"] for best in api.items("best", kernel=kernel)}) == environments
    assert {item["device"] for item in api.items("results", kernel=kernel, device=H100)} == {H100}


def test_an_unknown_device_equals_only_itself(api, kernel):
    for origin in (None, None, "file one", "file one", "file two"):
        api.post(new_run(device=None, origin=origin), [result(0, kernel)])
    assert sorted(best["runs"] for best in api.items("best", kernel=kernel)) == [1, 1, 1, 2]


def test_sql_sees_the_latest_winner_and_direct_readers_follow(api, kernel):
    query = f"select latency_ms from v_best where kernel = '{kernel}'"
    post_runs(api, kernel, [[(1, 2.0)]])
    assert api.sql(query).json()["rows"] == [[2.0]]
    post_runs(api, kernel, [[(2, 1.0)]])
    deadline = time.monotonic() + 120
    while api.query(query) != [(1.0,)] and time.monotonic() < deadline:
        time.sleep(0.1)
    assert api.query(query) == [(1.0,)]


def test_the_final_of_a_shard_confirms_nothing(api, kernel):
    api.post(new_run(shard="0/2"), [result(0, kernel, **FINAL)])
    assert not api.items("best", kernel=kernel)[0]["confirmed"]
    api.post(new_run(), [result(0, kernel, **FINAL)])
    assert api.items("best", kernel=kernel)[0]["confirmed"]


def test_standings(api, kernel):
    first = [(1, 1.0, FINAL), (2, 2.0, FINAL), (3, 3.0), (4, 1.0, {"stage": "copied"}), (5, "compile_error")]
    second = [
        (3, 2.0),
        (5, "unfinished"),
        (6, 0.5),
        (6, "crashed"),
        (7, "wrong_result"),
        (8, "timeout"),
        (8, 9.0),
    ]
    post_runs(api, kernel, [first, second])
    api.post(new_run(versions={"triton": "3.7.0"}), [result(0, kernel, 9)])
    question = {
        "kernel": kernel,
        "key": {"M": 512.0},
        "device": H100.lower(),
        "versions": {"triton": "3.6.9"},
    }
    with Client(api.url) as client:
        answer = client.standings(**question)
        for other in ({"kernel_hash": "edited"}, {"key": {}}, {"device": None}):
            assert client.standings(**question | other) == {"winner": None, "confirmed": False, "configs": []}
    assert (answer["winner"], answer["confirmed"]) == (config_hash({"BLOCK": 1}), False)
    members = ("status", "latency_ms", "runs", "barred", "finalist", "led_a_run")
    assert {c["config"]["BLOCK"]: tuple(c[name] for name in members) for c in answer["configs"]} == {
        1: ("ok", 1.0, 1, False, True, True),
        2: ("ok", 2.0, 1, False, True, False),
        3: ("ok", 2.5, 2, False, False, True),
        4: ("ok", None, 0, False, False, False),
        5: ("compile_error", None, 0, False, False, False),
        6: ("crashed", 0.5, 1, True, False, False),
        7: ("wrong_result", None, 0, True, False, False),
        8: ("ok", 9.0, 1, False, False, False),
    }
    assert [c["config"]["BLOCK"] for c in answer["configs"][:5]] == [6, 1, 2, 3, 8]


@pytest.mark.parametrize(
    ("runs", "ties"),
    [
        ([[(1, 1.0), (2, 1.001), (3, 1.02)]], [2]),
        (
            [[(b, ms, {"samples": 900, "spread_ms": 0.01}) for b, ms in ((1, 1.0), (2, 1.001), (3, 1.005))]],
            [2],
        ),
        (
            [
                [
                    (b, ms, {"samples": 9, "spread_ms": 0.1})
                    for b, ms in ((1, 1.0), (3, 1.05), (2, 1.07), (4, 1.1))
                ]
            ],
            [3, 2],
        ),
        ([[(1, 0.9), (2, 1.15)], [(1, 1.1), (2, 0.95)]], [2]),
        ([[(1, 0.8), (1, 1.0), (1, 1.2), (2, 1.1)]], [2]),
        ([[(1, 1.0), (2, 1.0), (2, "wrong_result")]], []),
        ([[(1, 1.0, FINAL), (2, 1.0)]], []),
    ],
    ids=["no spread known", "sharp", "noisy", "hosts disagree", "repeats disagree", "barred", "screened out"],
)
def test_the_configs_that_cannot_be_told_from_the_winner(api, kernel, runs, ties):
    post_runs(api, kernel, runs)
    (best,) = api.items("best", kernel=kernel)
    assert (best["config"]["BLOCK"], [tie["config"]["BLOCK"] for tie in best["ties"]]) == (1, ties)


def test_checked_is_a_boolean_in_standings(api, kernel):
    post_runs(api, kernel, [[(1, 1.0, {"checked": True}), (2, 2.0, {"checked": False})]])
    with Client(api.url) as client:
        answer = client.standings(kernel=kernel, key={"M": 512}, device=H100, versions={"triton": "3.6"})
    assert [repr(config["checked"]) for config in answer["configs"]] == ["True", "False"]


def test_problems_that_take_turns_in_a_run_are_settled_together_or_alone(api, kernel):
    run, timings = new_run(), [(1, 0.5), (1, 2.0), (1, 2.0), (2, 1.0)]
    turns = enumerate(itertools.product(timings, (1, 2, 3)))
    api.post(run, [result(seq, kernel, block, ms * m, key={"M": m}) for seq, ((block, ms), m) in turns])

    def winners():
        return sorted((w["key"]["M"], w["latency_ms"], w["runs"]) for w in api.items("best", kernel=kernel))

    assert winners() == [(1, 1.0, 1), (2, 2.0, 1), (3, 3.0, 1)]
    api.post(run, [result(12, kernel, 2, 3.0, key={"M": 2})])
    assert winners() == [(1, 1.0, 1), (2, 2.5, 1), (3, 3.0, 1)]
