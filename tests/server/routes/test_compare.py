"""Comparisons of constructed results, whose right answers are known."""

import random
from contextlib import closing

import pytest

from support.records import new_run, result
from tunebase import Client, TunebaseError
from tunebase_server.analysis.compare.changes import change
from tunebase_server.analysis.winners.standing import standing_of
from tunebase_server.analysis.winners.tally import StoredResult, TalliedRun, tally_of
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.compare import hosts
from tunebase_server.storage.reports.compare.sides import compare_environments
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader


@pytest.fixture(scope="module")
def client(shared_server):
    with Client(shared_server.url) as connected:
        yield connected


@pytest.fixture
def post(api, kernel):
    """Posts a run of (block, latency or status, other members) and returns its id."""

    def post(*rows, **facts):
        run, results = new_run(**facts), []
        for seq, (block, outcome, *more) in enumerate(rows):
            member = "status" if isinstance(outcome, str) else "latency_ms"
            results.append(result(seq, kernel, block, **{member: outcome}, **dict(*more)))
        api.post(run, results)
        return run["id"]

    return post


@pytest.fixture
def compare(client, kernel):
    return lambda what, **query: client.compare(what, kernel=kernel, **query)


def members(item, names):
    return [item[name] for name in names.split()]


def clocked(*latencies):
    return [(10 * ms, ms, {"elapsed_s": 10.0 * n}) for n, ms in enumerate(latencies, 1)]


def test_runs_and_their_algorithms_are_held_against_the_best_of_all_runs(api, kernel, post, compare):
    post((1, 1.0), algorithm="exhaustive")
    post((2, 0.1), device={"name": "another"}, algorithm="exhaustive")
    for latencies in ((3, 1.04, 2, 1.005), (1.04, 1.005), (3, 2)):
        post(*clocked(*latencies), algorithm="random")
    post((1, 1.0), algorithm="random", shard="0/2")
    answer = compare("runs", algorithm="random")
    first, _, stuck, _ = answer["items"]
    assert [tuple(point.values()) for point in first["curve"]] == [(1, 10, 3), (2, 20, 1.04), (4, 40, 1.005)]
    goals = "configs_to_5pct seconds_to_5pct configs_to_1pct seconds_to_1pct"
    assert members(first, goals) == [2, 20, 4, 40]
    assert members(stuck, f"slowdown {goals}") == [2, None, None, None, None]
    (summary,) = answer["algorithms"]
    assert members(summary, f"runs runs_within_1pct slowdown {goals}") == [3, 2, 1.005, 2, 20, 4, 40]
    assert summary["by_seconds"][1] == {"at": 20, "low_ms": 1.005, "median_ms": 1.04, "high_ms": 2}
    api.items("best", kernel=kernel)  # From here on, the stored winner is used until it is out of date.
    assert compare("runs", algorithm="random") == answer
    post((3, 0.5))
    assert compare("runs", algorithm="random")["items"][0]["best_known_ms"] == 0.5


def test_the_gpus_of_one_sweep_are_one_search_of_its_algorithm(post, compare):
    def on(gpu, minute, *rows):
        device = {"name": "NVIDIA H100 80GB HBM3", "uuid": f"GPU-{gpu}"}
        rows = [(block, ms, {"elapsed_s": at, "compile_s": 2.0}) for block, ms, at in rows]
        post(*rows, tuner="tunebase", group="g", device=device, started_at=f"2025-01-01T00:0{minute}:00Z")

    on(0, 0, (1, 3.0, 1), (3, 2.0, 3))
    on(1, 0, (2, 4.0, 2), (4, 1.0, 4))
    (summary,) = compare("runs")["algorithms"]
    figures = "runs slowdown configs configs_to_1pct seconds_to_1pct compile_share"
    assert members(summary, figures) == [1, 1, 4, 4, 4, 0.5]
    on(2, 1, (1, 3.0, 1))
    on(2, 1, (1, 3.0, 1))
    answer = compare("runs")
    assert (len(answer["items"]), answer["algorithms"][0]["runs"]) == (4, 3)


def test_a_lucky_wrong_or_library_timing_is_no_discovery(api, kernel, post, compare):
    final = {"stage": "final"}
    library = (9, 0.1, {"baseline": "callable"})
    post(library, (1, 0.5), (2, 0.2), (3, 1.1), (2, "wrong_result"), (1, 2.0, final), (3, 1.0, final))
    api.items("best", kernel=kernel)
    (search,) = compare("runs")["items"]
    assert [(point["configs"], point["latency_ms"]) for point in search["curve"]] == [(1, 2.0), (3, 1.0)]


def test_a_binary_is_paid_for_once_and_each_key_has_its_own_clock(post, compare):
    def row(block, size, elapsed_s, compile_s, **more):
        return block, 1.0, {"key": {"M": size}, "elapsed_s": elapsed_s, "compile_s": compile_s, **more}

    rows = [row(1, 1, 1, 3.0), row(2, 1, 2, 3.0), row(3, 1, 3, 5.0), row(1, 1, 4, 3.0, stage="final")]
    post(*rows, row(1, 2, 5, 3.0), row(4, 2, 14, 2.0), tuner="tunebase")
    answer = compare("runs")
    efforts = {item["key"]["M"]: members(item, "seconds compile_s compile_share") for item in answer["items"]}
    assert efforts == {1: [4, 8, 2], 2: [10, 2, 0.2]}
    assert "parallel" in answer["notes"][0]


def test_a_long_curve_is_thinned_but_its_goals_are_exact(post, compare):
    post(*((n, 1199.0 - n) for n in range(200)))
    (search,) = compare("runs")["items"]
    assert len(search["curve"]) <= 64
    assert [search["curve"][end]["latency_ms"] for end in (0, -1)] == [1199, 1000]
    assert members(search, "configs_to_5pct configs_to_1pct seconds") == [150, 190, None]


def test_backends_and_gains(post, compare):
    def choice(size, ms, **config):
        return 0, ms, {"key": {"M": size}, "config": config}

    post(
        *(
            choice(1, 4.0, backend="extern"),
            choice(1, 1.0, backend="triton"),
            choice(1, 0.5, backend="cutlass"),
        ),
        *(choice(2, 1.0, backend="extern"), choice(2, 1.001, backend="triton")),
        *(choice(3, ms, backend="triton", BLOCK=ms) for ms in (1.0, 3.0, 9.0)),
        model="a",
    )
    library = {"config": {"callable": "torch.matmul"}, "baseline": "callable"}
    post((0, 2.0, {"config": {"num_warps": 4}}), (1, 0.1), (1, "wrong_result"), (0, 1.0, library), model="b")
    answer = compare("backends")
    assert [members(op, "backend rival faster same slower speedup") for op in answer["ops"]] == [
        ["triton", "aten", 1, 1, 0, pytest.approx(2, rel=1e-3)],
        ["triton", "cutlass", 0, 0, 1, pytest.approx(0.5)],
        ["triton", "torch.matmul", 0, 0, 1, pytest.approx(0.5)],
    ]
    assert "Left out: 1 " in answer["notes"][1]
    assert [
        members(gain, "model against problems saved_ms speedup") for gain in compare("models")["items"]
    ] == [
        ["a", "aten", 2, 3.5, pytest.approx(8**0.5)],
        ["a", "median config", 1, 2, pytest.approx(3)],
        ["b", "baseline", 1, -1, pytest.approx(0.5)],
    ]


NEW = {"versions": {"triton": "3.7.1"}}
SIDES = {"old": "triton=3.6", "new": "triton=3.7.0"}
NOISY = {"spread_ms": 0.5, "samples": 4}


@pytest.mark.parametrize(
    ("rows", "expected", "outcome"),
    [
        ([(1, 1.04), (2, 2.0)], ["same", "ok", 1, "keep"], "pass"),
        ([(1, 1.2, NOISY), (2, 2.0)], ["unclear", "ok", 1, "keep"], "inconclusive"),
        ([(1, 1.2), (2, 2.0)], ["slower", "ok", 1, "keep"], "fail"),
        ([(1, 1.2)], ["slower", "ok", 1, "retune"], "fail"),
        ([(1, 1.0), (2, 0.5)], ["faster", "ok", 2, "switch"], "pass"),
        ([(1, "compile_error"), (2, 1.0)], ["broken", "compile_error", None, "switch"], "fail"),
        ([(2, 2.0)], ["slower", "untried", None, "retune"], "fail"),
        ([(1, 1.0), (1, "wrong_result")], ["broken", "wrong_result", None, "retune"], "fail"),
        ([(1, "selected")], ["missing", "untimed", None, "retune"], "inconclusive"),
        ([(1, 1.0, {"key": {"M": 1}})], ["missing", "untried", None, "retune"], "inconclusive"),
    ],
)
def test_two_versions(api, kernel, post, compare, rows, expected, outcome):
    post((1, 1.0), (2, 2.0))
    post(*rows, **NEW)
    answer = compare("environments", **SIDES)
    api.items("best", kernel=kernel)  # From here on, the stored winners are up to date.
    assert compare("environments", **SIDES) == answer
    (item,) = answer["items"]
    assert members(item, "verdict old_winner_status old_winner_cost advice") == expected
    assert answer["outcome"] == outcome


def test_stored_winners_spare_the_budget_and_the_rest_goes_to_the_largest_slowdown(api, kernel, post):
    def sweep(factors):
        return [(n, n * f, {"key": {"M": m}}) for m, f in enumerate(factors) for n in range(1, 11)]

    post(*sweep([1] * 6))
    post(*sweep([1, 1.1, 1.3, 1.2, 1.01, 1]), **NEW)
    api.items("best", kernel=kernel)
    filters = Filters({"kernel": [kernel]})
    with closing(Database(api.db)) as database, database.snapshot() as connection:
        sides = compare_environments(connection, filters, **SIDES, budget=ReadBudget(results=20))
    assert [(each.key["M"], each.verdict) for each in sides.items[:2]] == [(2, "slower"), (4, "same")]
    assert (sides.counts["same"], sides.unread, sides.outcome) == (3, 2, "fail")
    assert "Only 4 of the 6 problems that both sides have" in sides.notes[0]


def test_a_side_with_too_many_runs_still_meets_the_problems_of_the_other(api, kernel, post):
    for size in range(4):
        post((1, 1.0, {"key": {"M": size}}))
    post((1, 2.0, {"key": {"M": 0}}), **NEW)
    filters = Filters({"kernel": [kernel]})
    with closing(Database(api.db)) as database, database.snapshot() as connection:
        sides = compare_environments(connection, filters, **SIDES, budget=ReadBudget(parts=2))
    assert (sides.counts["slower"], sides.only_new, sides.truncated) == (1, 0, True)
    assert "Only the 3 problems of the newest runs" in sides.notes[0]


def test_a_stored_winner_stands_in_neither_for_some_runs_nor_for_another_stage(api, kernel, post, compare):
    post((1, 1.0), host="a")
    post((1, 2.0), host="a", **NEW)
    for _ in range(2):
        post((1, 1.0), host="b", **NEW)
    other = {"key": {"M": 1}}
    post((1, 1.0, other), host="b")
    post((1, 2.0, other), (1, 1.0, other | {"stage": "final"}), host="b", **NEW)
    api.items("best", kernel=kernel)
    assert [item["slowdown"] for item in compare("environments", **SIDES, host="a")["items"]] == [2]
    assert [item["slowdown"] for item in compare("environments", **SIDES)["items"]] == [2, 1]


@pytest.mark.parametrize(("tried", "advice"), [(40, "keep"), (39, "retune")])
def test_a_slower_problem_needs_tuning_if_even_a_poor_config_is_untried(post, compare, tried, advice):
    post(*((n, 1.0 + n) for n in range(40)))
    post(*((n, 2.0 + n) for n in range(tried)), **NEW)
    assert compare("environments", **SIDES)["items"][0]["advice"] == advice


def test_the_shortcuts_agree_with_reading_every_config(api, kernel, post):
    dice = random.Random(5)

    def search(size):
        more, factor = {"key": {"M": size}}, dice.choice([1, 1, 1.3])
        tried = range(24) if size % 2 else dice.sample(range(24), dice.choice([1, 20]))
        failures = [None] * 12 + ["wrong_result", "compile_error", "crashed", "skipped"]
        rows = [
            (n, dice.choice(failures) or factor * dice.uniform(1, 1.04) * (1 + n / 30), more) for n in tried
        ]
        finalists = dice.sample(range(4), 2) if size % 3 == 0 else []
        return rows + [(n, dice.uniform(1, 1.2), more | {"stage": "final"}) for n in finalists]

    for facts in {}, {}, NEW:
        post(*(row for size in range(60) for row in search(size)), **facts)
    api.items("best", kernel=kernel)
    filters = Filters({"kernel": [kernel]})
    with closing(Database(api.db)) as database, database.snapshot() as connection:
        found = compare_environments(connection, filters, **SIDES).items
        whole = list(ResultReader(connection, ReadBudget()).whole_problems(filters))
    read = {(each.key["M"], each.environment.versions["triton"]): each for each in whole}
    expected = {size: change(read[size, "3.6"], read[size, "3.7"], 0.05) for size in range(60)}
    assert {each.key["M"]: each for each in found} == {size: each for size, each in expected.items() if each}
    assert {each.advice for each in found} == {"keep", "switch", "retune"}


def test_a_search_names_the_winner_that_the_rules_give(api, kernel, post, compare):
    post((9, 0.5), *((n, 1.0) for n in range(5)))
    post((9, "wrong_result"))
    (best,) = api.items("best", kernel=kernel)
    assert compare("runs")["items"][0]["config"] == best["config"] != {"BLOCK": 9}


def test_a_side_that_matches_nothing_is_named_and_nothing_is_to_be_tuned_again(post, compare):
    post((1, 1.0))
    answer = compare("environments", old="triton=3.6", new="triton=0.1")
    assert members(answer, "outcome unmatched items") == ["inconclusive", ["triton=0.1"], []]


def test_sides_are_paired_like_with_like_and_else_labelled(post, compare):
    post((1, 1.0))
    post((1, 9.0), timing={"cache": "flushed"})
    post((1, 50.0), device={"name": "NVIDIA A100"}, **NEW)
    post((1, 1.2, {"kernel_hash": "regenerated"}), **NEW)
    (item,) = compare("environments", **SIDES)["items"]
    assert members(item, "slowdown timing_differs new_kernel_hash") == [1.2, False, "regenerated"]
    assert compare("environments", **SIDES, threshold=0.25)["outcome"] == "pass"
    answer = compare("environments", old="a100", new="h100 80gb hbm3")
    assert sorted(members(i, "new_ms timing_differs") for i in answer["items"]) == [
        [1.0, False],
        [1.2, False],
        [9.0, True],
    ]
    assert "different methods" in answer["notes"][0]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"old": "triton=3.6"}, "Give new"),
        ({"old": "triton=3.6.0", "new": "triton=3.6.1"}, "Both sides"),
        (SIDES | {"threshold": "nan"}, "threshold is a fraction"),
    ],
)
def test_bad_sides_are_refused(post, compare, query, message):
    post((1, 1.0))
    with pytest.raises(TunebaseError, match=message):
        compare("environments", **query)


def gpu(number, host="node"):
    return {"host": host, "device": {"name": "H100", "uuid": f"GPU-{number}"}}


def test_a_slow_gpu_is_told_from_a_spike_and_from_too_little_evidence(post, compare):
    factors = {0: [1] * 12, 1: [1.01] * 12, 2: [1] * 11 + [50], 3: [1.2] * 12, 4: [1] * 5 + [1.3] * 7}
    factors |= {5: [1] * 12, 6: [1] * 12, 7: [3] * 2}
    for number, each in factors.items():
        post(*((n, (n + 1) * factor) for n, factor in enumerate(each)), **gpu(number, f"node-{number // 4}"))
    post(*((n, 99.0) for n in range(12)), **gpu(8), **NEW)
    items = compare("hosts")["items"]
    assert members(items[0], "host uuid slowdown configs") == [
        "node-0",
        "GPU-3",
        pytest.approx(1.2, rel=0.01),
        12,
    ]
    assert {item["uuid"][4:]: item["verdict"] for item in items if item["verdict"] != "normal"} == {
        "3": "slow",
        "4": "unclear",
        "7": "too little evidence",
        "8": "too little evidence",
    }
    assert compare("hosts", host="node-0")["items"] == [item for item in items if item["host"] == "node-0"]


@pytest.mark.parametrize("stage", ["screen", "final"])
@pytest.mark.parametrize(("spread_ms", "samples"), [(None, None), (None, 5), (0.1, None), (0.1, 1), (0.1, 9)])
def test_the_shortcut_for_one_timing_agrees_with_the_full_rule(stage, spread_ms, samples):
    timed = StoredResult("ok", stage, 2.0, spread_ms, samples, True, None, 1, 1)
    timing = tally_of(TalliedRun(1, "host", 0, 0), [timed], False)
    skipped = tally_of(TalliedRun(2, "host", 0, 0), [timed._replace(status="skipped")], False)
    assert standing_of([timing], None) == standing_of([timing, skipped], None)


def test_extreme_latencies_break_nothing(post, compare):
    for number, ms in enumerate((0.0, 5e-324, 1e100, 1.0)):
        rows = [(n, ms, {"elapsed_s": ms, "compile_s": 1e100}) for n in range(8)]
        post(*rows, (9, 1e100, {"baseline": "callable"}), **gpu(number), **(NEW if number == 3 else {}))
    for what in ("runs", "backends", "models", "hosts"):
        assert not compare(what)["truncated"]
    assert compare("environments", **SIDES)["items"][0]["slowdown"] is None


def test_reading_is_bounded_and_a_part_never_passes(api, post, kernel, monkeypatch):
    for number, facts in enumerate(({}, {}, {}, NEW)):
        ms = 0.5 if facts else 1.0
        post(*((n, ms, {"key": {"M": size}}) for size in (1, 2) for n in range(20)), **gpu(number), **facts)
    monkeypatch.setattr(hosts, "_RESULTS_AT_EACH_END", 30)
    filters = Filters({"kernel": [kernel]})
    with closing(Database(api.db)) as database, database.snapshot() as connection:
        sides = compare_environments(connection, filters, **SIDES, budget=ReadBudget(results=100))
        peers = hosts.compare_hosts(connection, filters).items
    assert (sides.counts["faster"], sides.unread, sides.truncated, sides.outcome) == (
        1,
        1,
        True,
        "inconclusive",
    )
    assert [peer.configs for peer in peers] == [32, 32, 32, 0]
