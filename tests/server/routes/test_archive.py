"""Reading results by their time of arrival, as an archive does."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.client_side import wait_until
from support.records import new_kernel, new_run, result
from support.server import Server


def horizon(server, **known):
    answer = server.http.post("/v1/archive/horizon", json=known)
    assert answer.status_code == 200, answer.text
    return answer.json()


def arrived(server, kernel, since, until):
    query = {"kernel": kernel, "arrived": f"{since['until_us']}-{until['until_us']}"}
    return server.http.get("/v1/results/columns", params=query).json()["results"]["seq"]


def test_each_result_is_between_one_pair_of_horizons(shared_server):
    run, kernel, horizons = new_run(), new_kernel(), [horizon(shared_server)]
    for seqs in ([5, 6], [], [1, 5, 9]):
        shared_server.post(run, [result(seq, kernel, measured_at="2020-01-01T00:00:00Z") for seq in seqs])
        horizons.append(horizon(shared_server, **horizons[-1]))
    assert [arrived(shared_server, kernel, *horizons[i : i + 2]) for i in range(3)] == [[5, 6], [], [1, 9]]


def test_a_replica_whose_clock_is_behind_stores_nothing_before_the_horizon(any_server):
    ahead = horizon(any_server)["until_us"] + 3600 * 10**6
    any_server.query(f"UPDATE secrets SET value = '{ahead}' WHERE name = 'archive_horizon_us'")
    any_server.post(new_run(), [result(0)])
    assert arrived(any_server, "matmul", {"until_us": ahead}, horizon(any_server)) == [0]


def test_the_horizon_waits_for_a_batch_that_has_its_time_and_is_not_committed(postgres):
    with Server(postgres.new_database()) as server, ThreadPoolExecutor() as pool:
        first = horizon(server)
        with psycopg.connect(server.db) as obstacle:
            obstacle.execute("LOCK TABLE config_runs IN SHARE MODE")
            posting = pool.submit(server.post, new_run(), [result(0)])
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'config_runs'::regclass"
            wait_until(lambda: server.query(waiting))
            asking = pool.submit(horizon, server)
            moved = (
                f"SELECT 1 FROM secrets WHERE name = 'archive_horizon_us' AND value <> '{first['until_us']}'"
            )
            wait_until(lambda: server.query(moved))
            with pytest.raises(TimeoutError):
                asking.result(0.2)
        assert arrived(server, "matmul", first, asking.result()) == [0]
        posting.result()


def test_an_unfinished_result_is_superseded_once(shared_server):
    run, kernel = new_run(), new_kernel()
    shared_server.post(run, [result(seq, kernel, block=seq, status="unfinished") for seq in (0, 1)])
    superseded = []
    for seq in (2, 3):
        since = horizon(shared_server)["until_us"]
        shared_server.post(run, [result(seq, kernel, block=1)])
        items = shared_server.items("archive/superseded", arrived=f"{since}-{since}")
        superseded.append([item["seq"] for item in items if item["run_id"] == run["id"]])
    assert superseded == [[1], []]


def test_another_database_and_an_older_copy_are_refused(shared_server):
    known = horizon(shared_server)
    for wrong, message in (({"database": "other"}, "another database"), ({"until_us": 10**17}, "older copy")):
        answer = shared_server.http.post("/v1/archive/horizon", json=known | wrong)
        assert (answer.status_code, message in answer.text) == (409, True)


@pytest.mark.parametrize("route", ["results/columns", "archive/superseded"])
def test_a_malformed_window_is_refused(shared_server, route):
    for text in ("", "5", "a-b", "-1-5", f"0-{10**19}"):
        assert shared_server.http.get(f"/v1/{route}", params={"arrived": text}).status_code == 422
