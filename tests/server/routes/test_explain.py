import itertools
import math

import pytest

from support.records import new_run, result
from tunebase import Client
from tunebase_server.storage.reports import explaining
from tunebase_server.storage.reports.reader import ReadBudget


def post(api, kernel, trials, key=None, **run):
    """Each trial is a config with a latency, or with members of its result."""
    results = [
        result(seq, kernel, config=config, key=key or {"M": 512}, **more)
        for seq, (config, outcome) in enumerate(trials)
        for more in [outcome if isinstance(outcome, dict) else {"latency_ms": outcome}]
    ]
    api.post(made := new_run(**run), results)
    return made["id"]


def explained(api, **parameters):
    (item,) = api.http.get("/v1/explain", params=parameters).raise_for_status().json()["items"]
    return item


def verdict(api, kernel, value):
    return explained(api, kernel=kernel, value=value)["verdict"]


def values_of(item, name):
    (parameter,) = (each for each in item["parameters"] if each["name"] == name)
    return {value["value"]: value for value in parameter["values"]}


def test_importance_is_the_share_of_variance_within_problems(api, kernel):
    grid = list(itertools.product((0, 1), (0, 1), range(25)))
    # The problems differ a thousandfold and prefer opposite values of `big`, and neither must show.
    for size, sign in (1, 1), (1000, -1):
        trials = [({"big": a, "small": b, "idle": c}, size * math.exp(2 * sign * a + b)) for a, b, c in grid]
        post(api, kernel, trials, key={"M": size})
    item = explained(api, kernel=kernel)
    assert [(each["name"], each["importance"]) for each in item["parameters"]] == [
        ("big", pytest.approx(0.8, abs=0.01)),
        ("small", pytest.approx(0.2, abs=0.01)),
        ("idle", 0),
    ]
    assert (item["space"]["source"], item["space"]["size"], item["space"]["covered"]) == ("results", 100, 1)
    big = values_of(item, "big")[1]
    assert (big["tried"], big["won"], big["best_slowdown"]) == (100, 1, 1)
    assert (big["geomean_slowdown"], big["worst_slowdown"]) == pytest.approx((math.e, math.e**2))


def test_each_fate_gets_its_verdict(api, kernel):
    too_big = {"status": "out_of_resources", "error": "Traceback\nneeds 300 KB of shared memory"}
    copied = {"latency_ms": 1.0, "stage": "copied", "facts": {"copied_from": {"B": 1}}}
    outcomes = {1: 1.0, 2: 1.005, 3: 1.5, 4: too_big, 5: copied, 6: {"status": "unfinished"}}
    trials = [({"B": b}, outcome) for b, outcome in outcomes.items()]
    trials += [({"B": 7}, 0.1), ({"B": 7}, {"status": "wrong_result"})]
    post(api, kernel, trials, search_space={"size": 2**80, "dimensions": {"B": list(range(1, 9))}})
    found = {b: verdict(api, kernel, f"B={b}") for b in range(1, 10)}
    assert [each["finding"] for each in found.values()] == [
        *("wins", "ties", "slower", "always_failed", "ties", "untimed", "always_failed"),
        *("never_sampled", "ruled_out"),
    ]
    assert "50.0% behind" in found[3]["summary"]
    assert found[3]["closest"]["winner_config"] == {"B": 1}
    assert found[4]["failed"] == {"out_of_resources": 1}
    assert "A typical out_of_resources: needs 300 KB of shared memory" in found[4]["evidence"]
    space = explained(api, kernel=kernel)["space"]
    assert (space["size"], space["covered"]) == (2**80, 7 / 2**80)


def test_lists_are_explained_by_item_as_a_whole_and_by_any_item(api, kernel):
    narrowed = {
        "reason": "few rows",
        "effect": "narrowed",
        "parameters": ["blocks"],
        "index": 1,
        "range": [8, 32],
    }
    trials = [({"blocks": [64, 32]}, 1.0), ({"blocks": [32, 16]}, 2.0)]
    post(api, kernel, trials, search_space={"rules": [narrowed]})
    expected = {
        "blocks[0]=32": "slower",
        "blocks[1]=32": "wins",
        "blocks=32": "wins",
        "blocks=[32, 16]": "slower",
        "blocks=[64,16]": "never_sampled",
        "blocks[0]=128": "never_sampled",
        "blocks[1]=128": "ruled_out",
        "blocks=[64,128]": "ruled_out",
    }
    assert {value: verdict(api, kernel, value)["finding"] for value in expected} == expected


def test_configs_without_a_parameter_count_as_unset_on_every_problem(api, kernel):
    post(api, kernel, [({"B": 1}, 1.0)], key={"M": 1})
    post(api, kernel, [({"B": 1}, 1.0), ({"B": 1, "maxnreg": 64, "num_ctas": 2}, 2.0)], key={"M": 2})
    item = explained(api, kernel=kernel)
    assert {value: each["tried"] for value, each in values_of(item, "maxnreg").items()} == {None: 2, 64: 1}
    assert values_of(item, "num_ctas")[1]["won"] == verdict(api, kernel, "num_ctas=1")["won"] == 2


def test_runs_and_environments_are_kept_apart(api, kernel):
    first = post(api, kernel, [({"B": 1}, 1.0), ({"B": 2}, 2.0)])
    post(api, kernel, [({"B": 3}, 0.5)])
    post(api, kernel, [({"B": 1}, 0.1), ({"B": 2}, 0.01)], device={"name": "NVIDIA H200"})
    assert explained(api, run=first, value="B=1")["verdict"]["finding"] == "wins"
    items = api.items("explain", kernel=kernel, value="B=1")
    assert sorted(item["verdict"]["best_slowdown"] for item in items) == [2, 10]


def test_a_miss_says_what_there_is(api, kernel):
    post(api, kernel, [({"num_warps": 4, "blocks": [1]}, 1.0)])
    post(api, f"other_{kernel}", [({}, 1.0)])
    for parameters, status, said in [
        ({"kernel": kernel + "x"}, 404, f"Close to it: '{kernel}'"),
        ({"kernel": kernel, "value": "numwarps=4"}, 404, "Close to it: 'num_warps'."),
        ({"kernel": kernel, "value": "blocks[1]=4"}, 404, "Close to it: 'blocks[0]'."),
        ({"kernel": kernel, "device": "z999"}, 404, f"no device 'z999' for {kernel}"),
        ({"kernel": kernel, "key.M": -1}, 404, "some on: 'NVIDIA H100"),
        ({"run": new_run()["id"]}, 404, "no run"),
        ({"kernel": kernel, "value": "num_warps"}, 422, "NAME=VALUE"),
        ({"key.M": 512}, 422, "Name a kernel or a run"),
    ]:
        answer = api.http.get("/v1/explain", params=parameters)
        assert (answer.status_code, said in answer.json()["detail"]) == (status, True), answer.text


@pytest.mark.parametrize("space", [{"size": "many"}, {"dimensions": [1]}, {"size": 10**4000}])
def test_a_space_of_another_form_is_left_out_with_a_note(api, kernel, space):
    post(api, kernel, [({"B": 1}, 0.0), ({"B": 2}, 1e-300), ({"B": 3}, 1e100)], search_space=space)
    answer = api.http.get("/v1/explain", params={"kernel": kernel, "value": "B=3"}).json()
    assert answer["items"][0]["space"]["source"] == "results"
    assert "unknown form" in answer["notes"][0]


def test_past_its_bound_a_request_reads_the_newest_runs_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(explaining, "_BUDGET", ReadBudget(results_a_problem=2))
    with Client(db=tmp_path / "bounded.db") as client:
        for block in 1, 2, 3:
            client.post(new_run(), [result(0, block=block)])
        answer = client.explain(kernel="matmul")
    assert list(values_of(answer["items"][0], "BLOCK")) == [2, 3]
    assert "1 results were left out" in answer["notes"][0]
