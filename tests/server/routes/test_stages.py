"""A screen is never held against a final, in any report."""

import pytest

from support.records import new_run, result
from tunebase import Client

NEW = {"versions": {"triton": "3.7.0"}}
SIDES = {"old": "triton=3.6", "new": "triton=3.7"}
# What a final reads for each millisecond of the screen: in a sweep of a small kernel, and in Helion.
offsets = pytest.mark.parametrize("offset", [1.11, 0.75])


@pytest.fixture(scope="module")
def client(shared_server):
    with Client(shared_server.url) as connected:
        yield connected


@pytest.fixture
def post(api, kernel):
    """Posts a run's screens and finals, each by block. `marks` are more members of a block's results."""

    def post(screens, finals=None, key=None, marks=None, **facts):
        timings = [("screen", *each) for each in screens.items()]
        timings += [("final", *each) for each in (finals or {}).items()]
        shared = {"key": key or {"M": 512}, "compile_s": 1.0}
        rows = [
            result(seq, kernel, block, ms, stage=stage, **shared, **(marks or {}).get(block, {}))
            for seq, (stage, block, ms) in enumerate(timings)
        ]
        api.post(run := new_run(**facts), rows)
        return run

    return post


@pytest.fixture
def slowdowns(client, kernel):
    """Each block's slowdown, on which all reports must agree."""

    def slowdowns(**filters):
        asked = {"kernel": kernel, **filters}
        (parameter,) = client.explain(**asked)["items"][0]["parameters"]
        explained = {each["value"]: each["best_slowdown"] for each in parameter["values"]}
        known = {block: slowdown for block, slowdown in explained.items() if slowdown}
        ranked = pytest.approx(sorted(known.values()), rel=1e-3)
        (row,) = client.plot("heatmap", **asked)["data"]["values"]
        assert sorted(filter(None, row["slowdown"])) == ranked
        assert (
            sorted(each["slowdown"] for each in client.plot("compile", **asked)["data"]["values"]) == ranked
        )
        bests = [each["best"] for each in client.plot("params", **asked)["data"]["values"] if each["timed"]]
        assert sorted(best / min(bests) for best in bests) == ranked
        if not filters:
            suggested = client.suggest(kernel=kernel, key={"M": 512})["items"]
            measured = {s["config"]["BLOCK"]: s["slowdown"] for s in suggested if s["basis"] == "measured"}
            assert measured == pytest.approx(known)
        return explained

    return slowdowns


def test_standings_give_each_stage_its_own_median_over_runs(kernel, client, post):
    post({1: 1.0}, {1: 5.0})
    post({1: 2.0}, {1: 7.0})
    run = post({1: 9.0})
    facts = {name: run[name] for name in ("device", "versions")}
    (only,) = client.standings(kernel=kernel, key={"M": 512}, **facts)["configs"]
    assert (only["screen_ms"], only["final_ms"], only["latency_ms"]) == (2, 6, 7)


@offsets
def test_equal_timings_have_equal_slowdowns_in_the_final_or_out_of_it(
    client, kernel, post, slowdowns, offset
):
    post({1: 1.0, 2: 1.03, 3: 1.03, 4: 2.0}, {1: offset, 2: 1.03 * offset})
    assert slowdowns() == pytest.approx({1: 1, 2: 1.03, 3: 1.03, 4: 2})
    verdict = client.explain(kernel=kernel, value="BLOCK=3")["items"][0]["verdict"]
    closest = verdict["closest"]
    assert (verdict["finding"], closest["latency_ms"], closest["winner_ms"]) == ("slower", 1.03, 1)


def test_finalists_are_compared_by_their_finals(post, slowdowns):
    post({1: 1.0, 2: 0.9, 3: 1.5}, {1: 2.0, 2: 2.4})
    assert slowdowns() == pytest.approx({1: 1, 2: 1.2, 3: 1.5})


@offsets
def test_a_config_with_only_a_final_is_reached_through_those_with_both(post, slowdowns, offset):
    post({1: 1.0}, {1: offset}, host="a")
    post({2: 1.1, 3: 1.5}, {2: 1.1 * offset}, host="b")
    post({}, {1: offset, 2: 1.1 * offset}, host="b", algorithm="confirm")
    assert slowdowns() == slowdowns(host="b") == pytest.approx({1: 1, 2: 1.1, 3: 1.5})


def test_timings_that_share_no_stage_are_left_out_and_counted(client, kernel, post, slowdowns):
    for_all = {"kernel": kernel}
    post({3: 1.5}, {1: 1.0, 2: 1.1}, marks={3: {"baseline": "config"}})
    assert slowdowns() == {1: 1, 2: 1.1, 3: None}
    said = "1 timing that shares no stage"
    assert said in client.explain(**for_all)["notes"][0]
    assert all(
        said in str(client.plot(each, **for_all)["title"]) for each in ("heatmap", "params", "compile")
    )
    assert client.compare("models", **for_all)["items"] == []


@offsets
def test_speed_ups_are_within_one_stage(client, kernel, post, offset):
    library = {9: {"config": {"callable": "torch.softmax"}, "baseline": "callable"}}
    post({1: 1.0, 9: 1.05}, {1: offset}, marks=library, model="with a baseline")
    post({1: 1.0, 2: 1.05, 3: 4.0}, {1: offset}, key={"M": 1}, model="without")
    (duel,) = client.compare("backends", kernel=kernel)["items"]
    assert [duel[name] for name in ("latency_ms", "rival_ms", "speedup", "verdict")] == [
        1,
        1.05,
        1.05,
        "faster",
    ]
    gains = client.compare("models", kernel=kernel)["items"]
    assert [gain["speedup"] for gain in gains] == pytest.approx([1.05, 1.05])


@offsets
@pytest.mark.parametrize("has_screen", [True, False])
def test_a_side_with_finals_is_the_same_as_one_without(client, kernel, post, offset, has_screen):
    post({1: 1.0, 2: 1.2})
    post({1: 1.0, 2: 1.2} if has_screen else {2: 1.2}, {1: offset, 2: 1.2 * offset}, **NEW)
    for sides in SIDES, {"old": SIDES["new"], "new": SIDES["old"]}:
        answer = client.compare("environments", kernel=kernel, **sides)
        (item,) = answer["items"]
        assert (answer["outcome"], item["verdict"], item["stage"]) == ("pass", "same", "screen")
        figures = [
            item[name] for name in ("old_ms", "new_ms", "slowdown", "old_winner_ms", "old_winner_cost")
        ]
        assert figures == pytest.approx([1] * 5)


@offsets
def test_an_old_winner_that_missed_the_new_final_costs_what_its_screen_says(client, kernel, post, offset):
    post({1: 1.0, 2: 1.2}, {1: offset})
    post({1: 1.02, 2: 1.0}, {2: offset}, **NEW)
    (item,) = client.compare("environments", kernel=kernel, **SIDES)["items"]
    assert (item["stage"], item["slowdown"], item["advice"]) == ("final", 1, "keep")
    assert item["old_winner_cost"] == pytest.approx(1.02)


def test_sides_that_share_no_stage_never_pass(client, kernel, post):
    for facts in {}, NEW:
        post({1: 1.0}, key={"M": 1}, **facts)
    post({1: 1.0})
    post({}, {1: 1.0}, **NEW)
    answer = client.compare("environments", kernel=kernel, **SIDES)
    assert [(item["verdict"], item["slowdown"]) for item in answer["items"]] == [
        ("missing", None),
        ("same", 1),
    ]
    assert answer["outcome"] == "inconclusive"
    assert "only screens on one side" in answer["notes"][0]


@offsets
def test_searches_with_and_without_a_final_are_equally_near_the_best(api, client, kernel, post, offset):
    screens = {3: 2.0, 2: 1.03, 1: 1.0}
    post(screens, {1: offset})
    post(screens, {1: offset})
    post(screens)
    post({2: 1.03})
    for _ in range(2):
        searches = client.compare("runs", kernel=kernel)["items"]
        assert [each["slowdown"] for each in searches] == pytest.approx([1, 1, 1, 1.03])
        assert [(each["configs_to_5pct"], each["configs_to_1pct"]) for each in searches[:3]] == [(2, 3)] * 3
        api.items("best", kernel=kernel)  # This stores the winner.


@offsets
def test_the_heuristic_sees_what_the_screens_say_of_a_config_that_missed_each_final(
    client, kernel, post, offset
):
    for size in range(1, 6):
        post(
            {size: 1.0, 9: 1.04} | dict.fromkeys({*range(1, 6)} - {size}, 3.0),
            {size: offset},
            key={"M": size},
        )
    single = client.heuristic(kernel=kernel)["methods"][0]
    assert (single["configs"], single["geomean"]) == ([{"BLOCK": 9}], pytest.approx(1.04))
