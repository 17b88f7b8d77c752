"""`suggest` and `heuristic`, through a real server."""

import json
import math
import runpy
from itertools import product

import pytest

from support.records import H100, new_kernel, new_run, result
from tunebase import Client, TunebaseError
from tunebase.cli import app
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports import rankers
from tunebase_server.storage.reports.histories import histories_of, kernel_ids

BLOCKS = (8, 16, 32, 64)


def sweep(server, kernel, sizes=(120, 128, 250, 256, 500, 512, 1000, 1024), **run):
    """The best block is a sixteenth of the size, and one config always fails."""
    rows = [
        result(seq, kernel, block, 1 + abs(math.log2(size / block / 16)), key={"M": size})
        for seq, (size, block) in enumerate(product(sizes, BLOCKS))
    ]
    server.post(new_run(**run), [*rows, result(len(rows), kernel, 999, status="out_of_resources")])


def blocks(answer):
    return [each["config"]["BLOCK"] for each in answer["items"]]


@pytest.fixture
def client(shared_server):
    with Client(shared_server.url) as connected:
        yield connected


@pytest.fixture
def kernel(shared_server):
    name = new_kernel()
    sweep(shared_server, name)
    return name


def test_an_unseen_shape_is_predicted_and_a_seen_one_is_measured(shared_server, client, kernel):
    unseen = shared_server.http.get(
        "/v1/suggest", params={"kernel": kernel, "device": H100, "key.M": 260}
    ).json()
    assert (blocks(unseen)[0], sorted(blocks(unseen)), unseen["next"]) == (16, list(BLOCKS), None)
    assert {(each["basis"], *each["borrowed"]) for each in unseen["items"]} == {("predicted",)}

    shared_server.post(new_run(), [result(0, kernel, 77, 0.5)])
    seen = client.suggest(kernel=kernel, key={"M": 512}, n=2)
    assert blocks(seen) == [77, 32]
    assert [(each["basis"], each["slowdown"]) for each in seen["items"]] == [("measured", 1), ("measured", 2)]
    notes = " ".join(client.suggest(kernel=kernel, key={"m": 1})["notes"])
    assert "ignored: m." in notes
    assert "assumed: M." in notes


def test_what_is_barred_goes_at_once(shared_server, client, kernel):
    assert 32 in blocks(client.suggest(kernel=kernel, key={"M": 512}))
    shared_server.post(new_run(), [result(0, kernel, 32, status="wrong_result")])
    assert 32 not in blocks(client.suggest(kernel=kernel, key={"M": 512}))
    client.rule("ban", kernel=kernel, config={"BLOCK": 16})
    assert sorted(blocks(client.suggest(kernel=kernel, key={"M": 260}))) == [8, 64]
    learned = client.heuristic(kernel=kernel, rule="learned")["rule"]
    assert sorted(each["config"]["BLOCK"] for each in learned["candidates"]) == [8, 64]


def test_borrowing_is_labelled(shared_server, client, kernel):
    def borrowed(**target):
        return [each["borrowed"] for each in client.suggest(kernel=kernel, key={"M": 512}, **target)["items"]]

    assert borrowed(device="h100_80gb_hbm3", versions={"triton": "3.6.1"})[0] == []
    other = {"kernel_hash": "new", "versions": {"triton": "3.7"}, "timing": {"statistic": "min"}}
    assert borrowed(device="H200", **other)[0] == ["device", "revision", "versions", "timing"]

    h200 = {"device": {"name": "H200"}}
    shared_server.post(new_run(**h200), [result(0, kernel, 32, status="wrong_result")])
    assert sorted(blocks(client.suggest(kernel=kernel, key={"M": 512}, device="H200"))) == [8, 16, 64]
    shared_server.post(new_run(**h200), [result(0, kernel, 8)])
    assert borrowed(device="H200") == [[], ["device"], ["device"]]
    with pytest.raises(TunebaseError, match="several GPUs"):
        borrowed()
    with pytest.raises(TunebaseError, match="several environments"):
        client.heuristic(kernel=kernel)


def test_a_model_outlives_a_few_new_results_for_a_while(shared_server, kernel, monkeypatch):
    database = Database(str(shared_server.db))
    kept = rankers.Rankers(database)

    def model():
        with database.snapshot() as connection:
            (source,) = histories_of(connection, kernel_ids(connection, kernel), Filters())
        return kept.of(source, None).ranker

    monkeypatch.setattr(rankers, "_LEAST_AGE_S", 3600)
    first = model()
    shared_server.post(new_run(), [result(0, kernel)])
    assert model() is first
    monkeypatch.setattr(rankers, "_LEAST_AGE_S", 0)
    monkeypatch.setattr(rankers, "_TIMES_ITS_FIT", 0)
    sweep(shared_server, kernel, sizes=[64])
    second = model()
    assert second is not first
    assert model() is second
    shared_server.post(new_run(), [result(0, kernel)])
    assert model() is not second
    database.close()


def test_bad_questions_get_one_clear_answer(shared_server, client):
    few = new_kernel()
    assert client.suggest(kernel=few, key={})["items"] == []
    with pytest.raises(TunebaseError, match="no timings"):
        client.heuristic(kernel=few)
    sweep(shared_server, few, sizes=[512])
    assert blocks(client.suggest(kernel=few, key={"M": 1}))[0] == 32
    with pytest.raises(TunebaseError, match="3 different keys"):
        client.heuristic(kernel=few)
    for query in (
        "suggest",
        "suggest?kernel=k&n=0",
        "suggest?kernel=k&key.M=1&key.M=2",
        "heuristic?kernel=k&goal=nan",
    ):
        assert shared_server.http.get(f"/v1/{query}").status_code == 422


def test_the_commands(shared_server, kernel, tmp_path, capsys):
    def command(*arguments):
        app([*map(str, arguments), "--url", shared_server.url], standalone_mode=False)
        return capsys.readouterr()

    sweep(shared_server, f"{kernel}_sibling", sizes=[2000])
    out, dump = tmp_path / "pick.py", tmp_path / "rule.json"
    printed = command("heuristic", "--kernel", f"{kernel}*", "--rule", "tree", "--out", out, "--dump", dump)
    assert "9 problems" in printed.out
    assert "if M <= " in printed.out
    assert "2 kernels" in printed.err
    assert runpy.run_path(str(out))["pick"](M=260) == {"BLOCK": 16}
    assert json.loads(dump.read_text())["version"] == 1

    rows = json.loads(command("heuristic", "--kernel", kernel, "--max-configs", 2, "--format", "json").out)
    assert [len(row["configs"]) for row in rows] == [1, 2, 2, 2]
    assert "BLOCK=16" in command("suggest", "--kernel", kernel, "--key", "M=260", "-n", 1).out
