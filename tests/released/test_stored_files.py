"""What a release wrote opens whole."""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from released import samples
from support.commands import output_of
from support.records import new_run, result
from support.server import Server
from tunebase import Client
from tunebase_server.storage.db.migrate import REVISIONS


def restore(release, db):
    if db.startswith("postgres"):
        with psycopg.connect(db) as connection:
            connection.execute((release / "postgres.sql").read_bytes())
    else:
        with closing(sqlite3.connect(db)) as connection:
            connection.executescript((release / "sqlite.sql").read_text())


def test_a_database_keeps_its_rulings_and_search_spaces(release, any_db):
    restore(release, any_db)
    with Server(any_db) as server, Client(server.url) as client:
        rulings = {(each["kernel"], each["ruling"], each["reason"]) for each in client.rulings()}
        assert rulings == {("matmul", "ban", "hangs"), ("softmax", "pin", "reviewed")}

        (explained,) = client.explain(kernel="matmul", value="BLOCK=1024")["items"]
        space = explained["space"]
        assert (space["source"], space["size"], space["tried"]) == ("declared", 10, 3)
        assert space["candidates"] == 4
        assert [each["reason"] for each in explained["verdict"]["exclusions"]] == ["the block fits"]
        (explained,) = client.explain(kernel="matmul", value="num_stages=4")["items"]
        assert [each["by"] for each in explained["verdict"]["exclusions"]] == ["rewrite"]

        (helion,) = client.runs(tuner="helion")
        (explained,) = client.explain(run=helion["run_id"])["items"]
        assert (explained["space"]["source"], explained["space"]["size"]) == ("declared", 96)

        def winners():
            return {each["kernel"]: (each["config"]["BLOCK"], each["latency_ms"]) for each in client.best()}

        assert winners() == {"matmul": (32, 2.0), "softmax": (64, 3.0)}
        fastest = {"config": {"BLOCK": 16, "num_stages": 2}, "latency_ms": 0.5}
        client.post(new_run(), [result(0, "matmul", **fastest), result(1, "softmax", **fastest)])
        assert winners() == {"matmul": (32, 2.0), "softmax": (64, 3.0)}

        ruled = client.sql("select distinct kernel, ruling, reason, token_name from v_rulings").rows
        assert {tuple(row) for row in ruled} == {(*each, None) for each in rulings}
        every_run = [each["run_id"] for each in client.runs()]
        client.exclude(run=every_run)
        assert winners() == {}
        client.include(run=every_run)
        assert winners() == {"matmul": (32, 2.0), "softmax": (64, 3.0)}


def test_a_spool_is_delivered(release, server, tmp_path):
    output_of("sync", shutil.copytree(release / "spool", tmp_path / "carried"), "--url", server.url)

    assert list((tmp_path / "carried").rglob("*.spool")) == []
    (run,) = server.items("runs")
    assert {name: run[name] for name in samples.RUN_FACTS} == samples.RUN_FACTS
    assert run["finished_at"]
    results = sorted(server.items("results"), key=lambda each: each["seq"])
    for logged, stored in zip(samples.LOGGED, results, strict=True):
        assert {name: stored[name] for name in logged} == logged
        assert (stored["kernel"], stored["key"]) == ("scale", {"n": 1024})
        assert stored["measured_at"].startswith("2026-01-01T00:00:00")
    assert server.sql("SELECT kernel_source FROM v_kernels").json()["rows"] == [[samples.SOURCE]]


def test_a_bundle_is_reused(release, server, tmp_path):
    """The bundle's kernel hash, key and config must still be those that the hook makes."""
    assert output_of("run", "--url", server.url, *samples.tune(3, 2, 1)) == "64\n"
    (here,) = json.loads(output_of("export", "--url", server.url, "--to", "bundle"))["winners"]
    bundle = json.loads((release / "bundle.json").read_text())
    bundle["winners"][0] |= {"device": here["device"], "versions": here["versions"]}
    path = tmp_path / "bundle.json"
    path.write_text(json.dumps(bundle))

    assert output_of("run", "--url", server.url, "--bundle", path, *samples.tune(3, 2, 1)) == "32\n"


def test_a_dumped_rule_means_the_same(release, server, tmp_path):
    """The manual refers readers of a dump to the code in any pick.py."""
    server.post(new_run(), samples.timings_to_fit())
    files = ["--dump", tmp_path / "rule.json", "--out", tmp_path / "pick.py"]
    output_of("heuristic", "--url", server.url, "--kernel", "fitted", "--rule", "learned", *files)
    old, new = (json.loads((folder / "rule.json").read_text()) for folder in (release, tmp_path))
    assert old.keys() <= new.keys()
    assert new["format"] == old["format"]

    picker = runpy.run_path(tmp_path / "pick.py")["Picker"](old)
    picks = json.loads((release / "picks.json").read_text())
    assert [[key, picker.pick(key)] for key, _ in picks] == picks
    assert [config["BLOCK"] for _, config in picks] == [4, 32, 512]


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_database_of_each_release_opens_whole(any_db, revision):
    folder = Path(__file__).with_name(revision)
    restore(folder, any_db)
    expected = json.loads((folder / "expected.json").read_text())
    # This winner has only a final and its baseline only a screen. Older servers divided one by the other.
    expected["answers"]["best"][1] |= {"baseline_ms": None, "speedup": None}

    with Server(any_db) as server:
        server.http.headers["Authorization"] = f"Bearer {expected['token']}"
        for route, items in expected["answers"].items():
            found = server.items(route)
            assert [{name: new[name] for name in old} for old, new in zip(items, found, strict=True)] == items
        # Migrations work out when each run timed each problem.
        assert len(server.items("runs", since="2026-01-02")) == len(expected["answers"]["runs"])
        assert len(server.items("runs", before="2026-01-01T00:00:02Z")) == 1
        assert server.items("runs", before="2026-01-01T00:00:01Z") == []
        # These hold only while every stored hash is still made in the same way.
        for run, results in expected["batches"]:
            assert server.post(run, results) == {"accepted": 0, "duplicates": len(results), "conflicts": []}
        run = expected["batches"][0][0] | {"id": "00000000-0000-0000-0000-0000000000ff"}
        server.post(run, [result(0, latency_ms=0.1)])
        (best,) = server.items("best", kernel="matmul", device=run["device"]["name"], **{"key.M": 512})
        assert (best["runs"], best["latency_ms"]) == (2, pytest.approx(0.2))
