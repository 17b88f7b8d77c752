import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from support.effort import FUZZ_EFFORT
from support.postgres import Postgres
from support.records import new_run, result
from support.server import Server, query_database
from tunebase_server.storage.db import migrate


@contextmanager
def replicas(db):
    """Two servers that start, and so migrate, at the same moment."""
    with ExitStack() as stack:
        servers = [Server(db), Server(db)]
        for server in servers:
            stack.callback(server.launch().close)
        yield [server.wait_until_up() for server in servers]


def test_batches_that_share_new_rows_never_deadlock_or_double(any_db, request):
    def batches(round_number):
        """Eight runs, each sent to both servers, with the same new rows in other orders."""
        shuffle = random.Random(round_number).sample
        rows = [
            result(
                n,
                f"k{round_number}_{n % 5}",
                key={"M": n % 20},
                block=f"{round_number}_{n}",
                latency_ms=1.0 + n,
            )
            | {"kernel_hash": "h", "kernel_source": "source"}
            for n in range(100)
        ]
        runs = [new_run(device={"name": f"GPU {round_number} {index % 2}"}) for index in range(8)]
        return [(s, run | {"tags": {str(s): 1}}, shuffle(rows, 100)) for run in runs for s in (0, 1)]

    with replicas(any_db) as servers, ThreadPoolExecutor(18) as pool:
        accepted = 0
        for round_number in range(12):
            reads = [pool.submit(server.items, "best") for server in servers]
            receipts = list(pool.map(lambda job: servers[job[0]].post(*job[1:]), batches(round_number)))
            accepted += sum(receipt["accepted"] for receipt in receipts)
            assert all(receipt["accepted"] + receipt["duplicates"] == 100 for receipt in receipts)
            for read in reads:
                read.result()
        assert accepted == servers[0].count() == 12 * 8 * 100
        assert [run["tags"].keys() for run in servers[0].items("runs")] == [{"0", "1"}] * 96
        for server in servers:
            best = server.items("best")
            assert len(best) == 12 * 20 * 2
            assert all((item["runs"], item["latency_ms"]) == (4, 1.0 + item["key"]["M"]) for item in best)
            assert server.sql("select sum(results) from v_runs").json()["rows"] == [[accepted]]
            assert '"error"' not in server.log()
        assert servers[0].sql("select 1").status_code == 200  # The other's login has not replaced this one's.
    if any_db.startswith("postgres"):
        assert "deadlock" not in request.getfixturevalue("postgres").log()


def test_one_result_a_post_from_many_connections(api, kernel):
    run = new_run()
    with ThreadPoolExecutor(32) as pool:
        receipts = list(pool.map(lambda n: api.post(run, [result(n // 2, kernel)]), range(600)))
    assert [sum(receipt[name] for receipt in receipts) for name in ("accepted", "duplicates")] == [300, 300]
    assert [item["seq"] for item in api.items("results", kernel=kernel)] == list(range(300))


def open_together(folder, barrier, rounds):
    for round_number in range(rounds):
        barrier.wait(120)
        database = migrate.open_database(f"{folder}/{round_number}.db")
        with database.writing() as connection:
            connection.exec_driver_sql("insert into secrets values (hex(randomblob(16)), '')")
        database.close()


def test_sixteen_processes_open_one_new_sqlite_file(tmp_path):
    migrate.open_database(str(tmp_path / "loads-alembic.db")).close()
    context = multiprocessing.get_context("fork")
    barrier, rounds = context.Barrier(16), 10 * FUZZ_EFFORT
    processes = [context.Process(target=open_together, args=(tmp_path, barrier, rounds)) for _ in range(16)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 16
    counts = [query_database(f"{tmp_path}/{n}.db", "select count(*) from secrets") for n in range(rounds)]
    assert counts == [[(16,)]] * rounds


def test_the_server_outlives_postgres(postgres):
    with Postgres() as own, Server(own.new_database()) as server:
        run = new_run()
        server.post(run, [result(0)])
        own.stop("immediate")
        refused = server.http.post("/v1/results", json={"run": run, "results": [result(1, block=1)]})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert [server.http.get(route).status_code for route in ("/healthz", "/v1/best")] == [503, 503]
        own.start()
        assert server.post(run, [result(0), result(1, block=1)]) == {
            "accepted": 1,
            "duplicates": 1,
            "conflicts": [],
        }
        assert [item["config"] for item in server.items("results")] == [{"BLOCK": 64}, {"BLOCK": 1}]
