"""A pruned database answers as its unpruned twin does, whatever happens to both afterwards."""

import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from support.effort import FUZZ_EFFORT
from support.pruning import copy, prune
from support.records import H100, new_run, result
from support.server import Server
from tunebase._model.identity import config_hash
from tunebase_server.storage import retention

START = datetime(2025, 1, 1, tzinfo=UTC)
BLOCKS = 14
# The last gets so many runs that it has summaries.
SHAPES = (1, 2, 3)
STATUSES = [
    *["ok"] * 40,
    *["unfinished"] * 4,
    "compile_error",
    "out_of_resources",
    "skipped",
    "crashed",
    "timeout",
]
WHERE = {"kernel": "matmul", "kernel_hash": "r1", "device": H100, "versions": {"triton": "3.6"}}


def at(hour):
    return (START + timedelta(hours=hour)).isoformat()


def random_run(noise, hour, shapes):
    is_sweep, is_dated, has_finals = noise.random() < 0.4, noise.random() < 0.8, noise.random() < 0.4
    launch, rows = noise.choice("ab"), []
    for place in range(noise.randrange(4, 12) * len(shapes)):
        block = noise.randrange(BLOCKS)
        row = {
            "block": block,
            "key": {"M": noise.choice(shapes)},
            "kernel_hash": "r1",
            "status": noise.choice(STATUSES if noise.random() < 0.98 else ["wrong_result", "selected"]),
            # Coarse at times, since equal latencies are told apart by their order.
            "latency_ms": round(noise.uniform(1, 2) + block / 9, noise.choice([0, 17])),
            "stage": noise.choice(["screen"] * 8 + ["final"] * 4 * has_finals + ["copied"]),
            "samples": noise.choice([None, 1, 5]),
            "spread_ms": noise.choice([None, noise.random() / 100]),
            "checked": noise.choice([None, False, True, True, True]),
            "baseline": "config" if block == BLOCKS - 1 else None,
            "measured_at": at(hour + place / 50) if is_dated and noise.random() < 0.9 else None,
            "facts": {"launch": launch, "own": block > 8, "other": 1} if is_sweep else None,
        }
        rows.append(result(2 * place, **row))
    run = new_run(
        id=str(uuid.UUID(int=noise.getrandbits(128))),
        host=noise.choice([None, "a", "b", "c", "d"]),
        tuner="tunebase" if is_sweep else "script",
    )
    return run, rows


def answers(server):
    def ask(route, **question):
        return server.http.post(f"/v1/{route}", json=WHERE | question).raise_for_status().json()

    found = {"wider": ask("wider")}
    for hosts in (1, 3):
        found["best", hosts] = server.items("best", min_hosts=hosts, servable="true")
    slower = [config_hash({"BLOCK": block}) for block in range(6, BLOCKS)]
    for shape in SHAPES:
        key = {"M": shape}
        found["standings", shape] = ask("standings", device={"name": H100}, key=key)
        found["known already", shape] = ask("standings", device={"name": H100}, key=key, launch="a")
        found["own list", shape] = ask("winners", key=key, candidates=slower, min_hosts=1 + shape % 2)
    found["predicted"] = ask("winners", key={"M": 9}, predict=8)
    for window in ({"since": at(62.1)}, {"before": at(0.03)}):
        found["best", *window] = server.items("best", **window)
        found["runs", *window] = [run["run_id"] for run in server.items("runs", **window)]
    counts = "run_id, results, ok, failed, problems, excluded_results"
    found["runs"] = sorted(server.query(f"SELECT {counts} FROM v_runs"))
    unfinished = "SELECT run_id, seq FROM v_results WHERE status = 'unfinished'"
    found["unfinished"] = sorted(server.query(unfinished))
    return found


def later_changes(noise, history, late):
    """Each is a request that is made of both servers."""

    def ruling(kind, block, **more):
        options = {"params": {"kernel": "matmul", "config.BLOCK": block}, "json": {"ruling": kind, **more}}
        return "POST", "/v1/rulings", options

    def post(run, rows):
        return "POST", "/v1/results", {"json": {"run": run, "results": rows}}

    def scoped(method, host, **window):
        return method, "/v1/exclusions", {"params": {"host": host, **window}, "json": {}}

    exclusions = scoped("POST", "a"), scoped("POST", "b", since=at(18.1), before=at(54.1))
    yield [
        *exclusions,
        ruling("ban", 0),
        ruling("ban", 1, all_shapes=True),
        *(post(*batch) for batch in late),
    ]
    yield [
        *(("DELETE", f"/v1/runs/{run['id']}", {}) for run, _ in history[:3]),
        ruling("clear", noise.randrange(BLOCKS)),
        *(post(*batch) for batch in history[2:6]),
    ]
    yield [
        scoped("DELETE", "a"),
        scoped("DELETE", "b", before=at(36.1)),
        ruling("pin", 7),
        post(*random_run(noise, 100, SHAPES)),
    ]


@pytest.mark.parametrize("seed", range(FUZZ_EFFORT))
def test_no_answer_changes(any_db, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(retention, "_RESULTS_A_STEP", 36)  # So that some runs are cut into stretches.
    noise = random.Random(2 * seed + any_db.startswith("postgres"))
    history = [random_run(noise, hour, SHAPES if hour % 9 < 1 else SHAPES[-1:]) for hour in range(70)]
    history.sort(key=lambda batch: -len(batch[1]))
    # These come after the outcomes that hide them have been pruned.
    late = [
        (
            run,
            [row | {"seq": row["seq"] - 1, "status": "unfinished", "latency_ms": None} for row in rows[1::3]],
        )
        for run, rows in history[5:8]
    ]
    with Server(tmp_path / "whole.db") as whole:
        for batch in history:
            whole.post(*batch)
        stored = copy(whole.db, any_db)
        with Server(any_db) as pruned:
            expected = answers(whole)
            assert expected["predicted"]["predicted"]
            gone = 0
            for before in (START + timedelta(hours=36.2), None):
                gone += (count := prune(any_db, before))
                assert count > stored / 10
                assert answers(pruned) == expected
            assert prune(any_db) == 0
            counts = "SELECT sum(pruned), sum(results) - (SELECT count(*) FROM v_results) FROM v_runs"
            assert pruned.query(counts) == [(gone, gone)]
            for requests in later_changes(noise, history, late):
                for method, path, options in requests:
                    one, other = (s.http.request(method, path, **options) for s in (whole, pruned))
                    assert (one.status_code, one.json()) == (other.status_code, other.json())
                    assert one.is_success
                assert expected != (expected := answers(whole))
                assert answers(pruned) == expected
                prune(any_db)
    assert copy(any_db, tmp_path / "copy.db") >= stored - sum(len(rows) for _, rows in history[:2]) - gone
    with Server(tmp_path / "copy.db") as copied:
        assert answers(copied) == expected
