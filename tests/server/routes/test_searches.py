"""Reports of searches: stored once, with the time that they saved."""

import pytest

from support.records import new_run, new_search, result


@pytest.fixture
def post(api):
    def post(*searches):
        return tuple(api.post_searches(*searches).values())

    return post


@pytest.fixture
def saved(api, post, kernel):
    def saved(outcome, **members):
        post(new_search(kernel, outcome, **members))
        return api.items("searches", kernel=kernel)[0]["saved_s"]

    return saved


def test_reports_may_come_twice_and_in_any_order(api, post, kernel):
    first, other = (new_search(kernel, "missed", reason="edited", group=kernel) for _ in range(2))
    second, third = (first | {"configs": configs, "spent_s": configs / 2} for configs in (3, 9))
    assert post(first, first) == (1, 1)
    assert api.items("searches", group=kernel)[0]["spent_s"] is None
    assert post(third, other) == (2, 0)
    assert post(first, second, third, other) == (0, 4)
    found = api.sql(f"SELECT configs, spent_s, saved_s, reason FROM v_searches WHERE kernel = '{kernel}'")
    assert sorted(found.json()["rows"]) == [[0, None, 0, "edited"], [9, 4.5, 0, "edited"]]


def test_a_model_selects_the_winners_of_what_it_tuned_or_reused(api, post, kernel):
    api.post(new_run(model="other"), [result(m, kernel, key={"M": m}) for m in (1, 2, 3)])
    api.post(new_run(model=kernel), [result(0, kernel, key={"M": 1})])
    post(*(new_search(kernel, "reused", model=kernel, key={"M": m}) for m in (1, 2, 9)))
    assert sorted(each["key"]["M"] for each in api.items("best", model=kernel.upper())) == [1, 2]
    assert len(api.items("best", kernel=kernel, model=[kernel, "other"])) == 3
    assert api.items("best", kernel=kernel, model="none") == []


def test_the_saving_is_the_median_full_search_less_the_time_spent(post, saved, kernel):
    assert saved("reused", spent_s=0.5) is None
    post(*(new_search(kernel, "tuned", configs=8, spent_s=seconds) for seconds in (30, 44)))
    assert saved("missed", configs=8, spent_s=40) == 0
    assert saved("missed", detail="extended", configs=2, spent_s=10) == 30
    assert saved("reused", spent_s=0.5) == 39.5
    assert saved("reused", spent_s=50) == 0
    assert saved("reused", spent_s=0.5, device={"name": "NVIDIA H200"}) is None
    assert saved("reused", spent_s=0.5, key={"M": 1}) is None
    assert saved("predicted", key={"M": 1}) is None
    assert saved("predicted", key={"M": 1}, configs=2, spent_s=4) == 36


def test_a_winner_of_an_older_client_is_measured_against_its_run(api, saved, kernel):
    for tuner, configs in (("triton", 4), ("triton", 2), ("tunebase", 9)):
        api.post(new_run(tuner=tuner), [result(n, kernel, n, elapsed_s=3 * n + 3) for n in range(configs)])
    assert saved("reused", spent_s=1) == 11


def test_searches_are_filtered_and_paged_newest_first(api, post, kernel):
    old = new_search(kernel, "reused", reported_at="2020-01-01T00:00:00Z", config={"B": 2**70}, model="a")
    post(old, new_search(kernel, "missed", host="h", device=None), new_search(kernel, "tuned"))

    def outcomes(**filters):
        return [each["outcome"] for each in api.items("searches", **{"kernel": kernel} | filters)]

    assert outcomes() == outcomes(kernel=f"{kernel[:-1]}*") == ["tuned", "missed", "reused"]
    assert outcomes(since="1d") == ["tuned", "missed"]
    assert outcomes(device="h100 80gb hbm3") == ["tuned", "reused"]
    assert outcomes(host="h") == outcomes(outcome="missed") == ["missed"]
    cursor = api.http.get("/v1/searches", params={"kernel": kernel, "limit": 2}).json()["next"]
    (last,) = api.items("searches", kernel=kernel, cursor=cursor)
    assert (last["search_id"], last["config"], last["model"]) == (old["id"], old["config"], "a")
    assert api.http.get("/v1/searches", params={"outcome": "lost"}).status_code == 422


@pytest.mark.parametrize(
    "bad", [{"outcome": "lost"}, {"spent_s": -1}, {"id": "7"}, {"reported_at": "0001-01-01T00:00:00+05:00"}]
)
def test_a_bad_report_is_named_and_nothing_is_stored(api, kernel, bad):
    good = new_search(kernel, "reused")
    answer = api.http.post("/v1/searches", json={"searches": [good, new_search(kernel, "tuned") | bad]})
    assert answer.status_code == 422
    assert f"searches[1].{next(iter(bad))}" in answer.text
    assert api.items("searches", kernel=kernel) == []
