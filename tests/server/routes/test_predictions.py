"""`POST /v1/winners` with `predict`."""

import time

import pytest

from support.records import H100, new_run, result
from tunebase import Client
from tunebase._model.identity import config_hash
from tunebase._model.lookup import WinnersRequest
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.reports import rankers
from tunebase_server.storage.winners.predicting import Predictor

A100 = "NVIDIA A100-SXM4-80GB"


class History:
    def __init__(self, api, kernel):
        self.api, self.kernel = api, kernel

    def post(self, key, outcomes, run=None, kernel=None, **members):
        """`outcomes` has each tile's latency or status."""
        rows = [
            result(seq, kernel or self.kernel, key=key, config={"TILE": tile}, **members)
            | ({"status": it, "latency_ms": None} if type(it) is str else {"latency_ms": it})
            for seq, (tile, it) in enumerate(outcomes.items())
        ]
        self.api.post(new_run(**run or {}), rows)

    def ask(self, key, among=None, **more):
        question = {"kernel": self.kernel, "key": key, "device": H100, "versions": {"triton": "3.6"}}
        question["candidates"] = among and [config_hash({"TILE": tile}) for tile in among]
        answer = self.api.http.post("/v1/winners", json=question | {"predict": 4} | more)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def tiles(self, key, among=None, **more):
        answer = self.ask(key, among, **more)
        return [config["TILE"] for config in answer.get("predicted", [])], answer.get("basis")


@pytest.fixture
def history(api, kernel):
    return History(api, kernel)


def test_the_nearest_shape_leads_and_only_a_miss_is_predicted(history):
    assert history.tiles({"M": 100}) == ([], None)
    history.post({"M": 64}, {1: 1.0, 2: 1.2, 3: 3.0})
    history.post({"M": 8192}, {1: 3.0, 2: 1.2, 3: 1.0})
    assert history.tiles({"M": 100}) == ([1, 2, 3], "other shapes")
    assert history.tiles({"M": 9000}, predict=1)[0] == [3]
    assert history.tiles({"M": 9000}, among=[1, 2, 7])[0] == [2, 1]
    assert history.tiles({"M": 9000}, among=[7]) == ([], None)
    assert history.ask({"M": 100}, predict=0).keys() == {"items", "why"}
    assert history.ask({"M": 64}).keys() == {"items"}


def test_specializations_count_as_shapes(history):
    history.post({}, {1: 1.0, 2: 2.0}, specialization={"x": [64, 64]})
    history.post({}, {1: 2.0, 2: 1.0}, specialization={"x": [65536, 64]})
    assert history.tiles({}, specialization={"x": [128, 64]}) == ([1, 2], "other shapes")
    assert history.tiles({}, specialization={"x": [32768, 64]})[0] == [2, 1]


def test_each_nearer_kind_of_history_takes_over(history):
    for best, run, revision, basis in [
        (1, {}, "old", "another revision"),
        (2, {"device": {"name": A100}}, "new", A100),
        (3, {"versions": {"triton": "3.5.1"}}, "new", "triton 3.5"),
        (4, {}, "new", "other shapes"),
    ]:
        history.post({"M": 64}, dict.fromkeys((1, 2, 3, 4), 1.5) | {best: 1.0}, run, kernel_hash=revision)
        assert history.tiles({"M": 128}, kernel_hash="new", predict=1) == ([best], basis)


def test_what_is_barred_or_failed_here_is_never_named(history):
    history.post({"M": 64}, {1: 1.0, 2: 1.1, 3: 1.2, 4: 1.3, 5: 1.4, 6: "compile_error"})
    assert history.tiles({"M": 128}, predict=9)[0] == [1, 2, 3, 4, 5]
    history.post({"M": 128}, {1: "out_of_resources"})
    history.post({"M": 64}, {2: "wrong_result"})
    assert history.tiles({"M": 128})[0] == [3, 4, 5]
    with Client(history.api.url) as client:
        client.rule("ban", kernel=history.kernel, key={"M": 64}, config={"TILE": 3})
        assert history.tiles({"M": 128})[0] == [4, 5]
        client.rule("ban", kernel=history.kernel, config={"TILE": 4}, all_shapes=True)
    assert history.tiles({"M": 128})[0] == [5]


def test_a_lucky_screen_does_not_beat_the_final(history):
    screens = [result(n, history.kernel, n, ms) for n, ms in enumerate([0.9, 1.0, 1.5])]
    finals = [result(9 + n, history.kernel, n, ms, stage="final") for n, ms in enumerate([2.4, 2.0])]
    history.api.post(new_run(), screens + finals)
    assert [config["BLOCK"] for config in history.ask({"M": 1024})["predicted"]] == [1, 0, 2]


def test_a_search_of_few_configs_does_not_hide_a_whole_one(history):
    history.post({"M": 64}, {1: 1.0} | dict.fromkeys(range(2, 20), 2.0))
    history.post({"M": 100}, {2: 2.0})
    assert set(history.tiles({"M": 128}, predict=2)[0]) == {1, 2}


def test_a_long_history_is_read_from_its_summaries(history):
    history.post({"M": 64}, {tile: 1 + tile / 10 for tile in range(5100)})
    history.post({"M": 64}, {0: "wrong_result"})
    assert history.ask({"M": 64})["items"]  # That brings the summaries up to date.
    assert history.tiles({"M": 128}, predict=1)[0] == [1]


def test_a_generated_kernel_learns_from_its_name_and_then_from_its_kind(api, kernel):
    history, axis = History(api, f"triton_red_{kernel}"), f"r_{kernel}"
    history.post({axis: 1024}, {1: 1.0, 2: 2.0, 3: 2.0}, kernel=f"triton_poi_{kernel}")
    assert history.tiles({axis: 1024}, kernel_hash="c") == ([], None)
    history.post({axis: 1024}, {1: 2.0, 2: 1.0, 3: 2.0}, kernel=f"triton_red_other_{kernel}")
    assert history.tiles({axis: 1024}, kernel_hash="c", predict=1) == ([2], "other kernels")
    assert history.tiles({axis: 2**20}, kernel_hash="c") == ([], None)
    history.post({axis: 512}, {1: 2.0, 2: 2.0, 3: 1.0}, kernel_hash="b")
    assert history.tiles({axis: 1024}, kernel_hash="c", predict=1) == ([3], "other shapes")


def test_the_first_few_hedge(history):
    """The stages do not matter, and the best block may follow its size."""
    grid = [(block, stages) for block in (16, 32, 64) for stages in (2, 3, 4, 5)]
    slowdown = {16: 1.3, 32: 1.06, 64: 1.0}
    rows = [
        result(seq, history.kernel, latency_ms=slowdown[block] + stages / 1000, key={"K": 256})
        | {"config": {"BK": block, "num_stages": stages}}
        for seq, (block, stages) in enumerate(grid)
    ]
    history.api.post(new_run(), rows)
    assert {config["BK"] for config in history.ask({"K": 128}, predict=2)["predicted"]} == {32, 64}
    assert history.ask({"K": 32}, predict=1)["predicted"][0]["BK"] == 32


def test_a_model_is_fitted_ahead_and_then_leads(api, kernel, monkeypatch):
    """Only M matters, but the nearest shapes are those with the same N."""
    shapes = [(m, 4**n) for m in (8, 9, 10) for n in range(1, 12)] + [
        (m, 4**n) for m in (12, 13) for n in range(5, 12)
    ]
    cells = [(m, n, tile) for m, n in shapes for tile in (1, 2)]
    rows = [
        result(seq, kernel, tile, 1.0 if (tile == 2) == (m > 10) else 2.0, key={"M": m, "N": n})
        for seq, (m, n, tile) in enumerate(cells)
    ]
    api.post(new_run(), rows)
    api.post(stray := new_run(), rows[:2])
    monkeypatch.setattr(rankers, "_FIT_AHEAD_AFTER_S", 0)
    database = Database(str(api.db))
    predictor = Predictor(database, rankers.Rankers(database).best_of)

    def blocks(*barred):
        asked = WinnersRequest(kernel=kernel, key={"M": 13, "N": 4}, predict=4)
        with database.snapshot() as connection:
            return [each["BLOCK"] for each in predictor.predict(connection, asked, (), barred).configs]

    assert blocks() == [1, 2]
    deadline = time.monotonic() + 60
    while blocks() != [2, 1]:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert blocks(config_hash({"BLOCK": 2})) == [1]

    monkeypatch.setattr(rankers.Rankers, "_fit_wanted", lambda _: None)
    with Client(api.url) as client:
        client.exclude(run=stray["id"])
        assert blocks() == [1, 2]  # The model has learnt from that run.
        client.include(run=stray["id"])
    assert blocks() == [2, 1]
    database.close()


def test_a_run_that_is_deleted_and_sent_again_predicts_by_its_new_timings(history):
    """SQLite gives the new run the old one's row id."""
    run = {"id": new_run()["id"]}
    for outcomes, expected in (({1: 1.0, 2: 2.0}, 1), ({1: 2.0, 2: 1.0}, 2)):
        history.post({"M": 64}, outcomes, run)
        assert history.ask({"M": 128}, predict=1)["predicted"] == [{"TILE": expected}]
        assert history.api.http.delete(f"/v1/runs/{run['id']}").status_code == 200
