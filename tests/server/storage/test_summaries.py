"""Summaries give what the results give, at a cost that history does not raise."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.records import H100, new_kernel, new_run, result
from support.server import Server
from tunebase import Client
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports.reader import ReadBudget, ResultReader

OUTCOMES = [*["ok"] * 20, "crashed", "timeout", "compile_error", "unfinished", "selected"]


def at(minute):
    return f"2026-01-01T{minute // 60:02}:{minute % 60:02}:00Z"


def standings(api, kernel):
    with Client(api.url) as client:
        return client.standings(kernel=kernel, key={"M": 512}, device=H100, versions={"triton": "3.6"})


def by_block(api, kernel, *names):
    return {c["config"]["BLOCK"]: [c[name] for name in names] for c in standings(api, kernel)["configs"]}


def random_run(noise, minute):
    rows = [
        {
            "block": noise.randrange(5),
            "status": noise.choice(OUTCOMES),
            "latency_ms": noise.uniform(1, 2),
            "stage": noise.choice(["screen"] * 9 + ["final", "copied"]),
            "measured_at": at(minute),
            "samples": 5,
            "spread_ms": noise.random(),
        }
        for _ in range(16)
    ]
    return {"host": f"gpu-{noise.randrange(90)}"}, rows


def test_summaries_match_the_results_in_any_order_of_arrival(api):
    noise = random.Random(0)
    runs = [random_run(noise, minute) for minute in range(90)]
    answers = []
    for order in (runs, noise.sample(runs, len(runs))):
        kernel, late = new_kernel(), []
        for number, (facts, rows) in enumerate(order):
            run, results = new_run(**facts), [result(seq, kernel, **row) for seq, row in enumerate(rows)]
            is_split = order is not runs and number % 9 == 0
            api.post(run, results[8 * is_split :])
            late += [(run, results[:8])] * is_split
            if number % 10 == 9:
                standings(api, kernel)
        for batch in late:
            api.post(*batch)
        answers.append(standings(api, kernel))
    assert answers[0] == answers[1]
    assert max(config["runs"] for config in answers[0]["configs"]) == 64
    with closing(Database(api.db)) as database, database.snapshot() as connection:
        reader, filters = ResultReader(connection, ReadBudget()), Filters({"kernel": [kernel]})
        (from_results,) = reader.problems(reader.take(reader.find(filters)))
        assert list(reader.whole_problems(filters)) == [from_results]
    assert from_results.winner.config_hash == answers[0]["winner"]


def test_the_window_moves_but_bars_stay_and_deleting_a_run_undoes_it(api, kernel):
    wrong = new_run()
    api.post(wrong, [result(0, kernel, 2, status="wrong_result", measured_at=at(0))])
    runs = [new_run() for _ in range(66)]
    for minute, run in enumerate(runs, 1):
        api.post(run, [result(b, kernel, b, minute / b, measured_at=at(minute)) for b in (1, 2)])
    figures = "latency_ms", "runs", "barred"
    assert by_block(api, kernel, *figures) == {1: [34.5, 64, False], 2: [17.25, 64, True]}
    with Client(api.url) as client:
        client.delete_run(runs[-1]["id"])
        assert by_block(api, kernel, *figures) == {1: [33.5, 64, False], 2: [16.75, 64, True]}
        client.delete_run(wrong["id"])
        assert [(best["config"], best["configs"]) for best in client.best(kernel=kernel)] == [
            ({"BLOCK": 2}, 2)
        ]
        for run in runs[:-1]:
            client.delete_run(run["id"])
        assert (list(client.best(kernel=kernel)), standings(api, kernel)["configs"]) == ([], [])


@pytest.fixture
def long_run(api, kernel):
    """Its standings are too long to be sent in one piece."""
    run = new_run(versions=None)
    api.post(run, [result(block, kernel, block, 1.0 + block) for block in range(6000)])
    assert api.items("best", kernel=kernel)[0]["configs"] == 6000
    return run


def test_a_run_takes_its_summaries_to_the_environment_that_it_names_late(api, kernel, long_run):
    api.post(long_run | {"versions": {"triton": "3.6"}}, [])
    assert [best["versions"] for best in api.items("best", kernel=kernel)] == [{"triton": "3.6"}]
    assert list(by_block(api, kernel)) == list(range(6000))


def test_old_results_are_not_read_again(any_db):
    """So they may be pruned, and the cost of a refresh does not depend on them."""
    with Server(any_db) as server:
        old = [result(0, block=1), result(1, block=2, status="wrong_result")]
        server.post(new_run(), [*old, *(result(seq, block=3, latency_ms=3.0) for seq in range(2, 5002))])
        before = standings(server, "matmul")
        server.query("DELETE FROM results")
        assert standings(server, "matmul") == before
        server.post(new_run(), [result(0, block=1, latency_ms=2.0), result(1, block=2, latency_ms=0.5)])
        assert by_block(server, "matmul", "latency_ms", "barred") == {
            1: [1.5, False],
            2: [0.5, True],
            3: [3.0, False],
        }


def test_two_servers_merge_into_one_summary(any_db):
    with Server(any_db) as one, Server(any_db) as other, ThreadPoolExecutor(6) as pool:
        one.post(new_run(), [result(seq, block=0, latency_ms=9.0) for seq in range(5001)])

        def tune(block):
            server = (one, other)[block % 2]
            server.post(new_run(), [result(0, block=block), result(1, block=0, latency_ms=9.0)])
            return block in by_block(server, "matmul")

        assert all(pool.map(tune, range(1, 31)))
        assert by_block(one, "matmul", "runs") == {0: [31]} | {block: [1] for block in range(1, 31)}
        assert other.items("best")[0]["configs"] == 31
