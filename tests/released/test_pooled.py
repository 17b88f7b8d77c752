"""What a release pooled is told apart, whether it is migrated or sent anew."""

import json

import pytest

from released import pooled
from released.test_stored_files import restore
from support.commands import output_of
from support.records import H100
from support.server import Server, query_database
from tunebase import Client

ON_H100 = f"{H100}, triton 3.6"


def of_length(length):
    return {"x": [2, length], "T": length, "mask": None}


WINNERS = [
    ("scan", of_length(1), ON_H100, 16, 0.01),
    ("scan", of_length(65536), ON_H100, 32, 4.5),
    ("scan", None, ON_H100, 16, 3.0),
    ("norm", of_length(1024), ON_H100, 16, 1.0),
    ("pinned", of_length(1), ON_H100, 32, 2.0),
    ("pinned", of_length(64), ON_H100, 16, 3.0),
    ("gemm", None, f"{pooled.AMD} (gfx942), triton 3.6", 16, 1.0),
    ("gemm", None, f"{pooled.AMD} (gfx950), triton 3.6", 32, 3.0),
    ("tile", None, f"{H100}, tilelang 0.1.7", 16, 1.0),
    ("tile", None, f"{H100}, tilelang 0.2.0", 64, 8.0),
    ("nowhere", None, "nvcc 12.8", 16, 1.0),
    ("nowhere", None, "nvcc 13.0", 32, 1.0),
    ("add", {"helion": "dense"}, f"{H100}, helion 1.0", 16, 1.0),
    ("add", {"helion": "strided"}, f"{H100}, helion 1.0", 32, 3.0),
    ("mm", {"fp32_precision": "ieee"}, ON_H100, 0, 4.0),
    ("mm", {"fp32_precision": "tf32"}, ON_H100, 64, 1.0),
    ("small_mm", None, ON_H100, 0, 1.0),
]
_COUNTS = """
    SELECT u.uuid, p.digest, p.key_digest, p.specialization, k.name, e.digest, e.label, e.device, e.versions,
        c.outcomes, c.ok, c.failed, (SELECT sum(term % 1000003) FROM key_terms WHERE problem_id = p.id),
        c.last_received_us = (SELECT max(received_us) FROM results WHERE run_id = u.id)
    FROM run_problems c JOIN runs u ON u.id = c.run_id JOIN environments e ON e.id = u.environment_id
    JOIN problems p ON p.id = c.problem_id JOIN kernels k ON k.id = c.kernel_id"""


def unordered(rows):
    return sorted(rows, key=repr)


def winners(server):
    return unordered(
        (
            each["kernel"],
            each["specialization"],
            each["environment"] if each["device"] else each["environment"].partition(", ")[2],
            each["config"]["BLOCK"],
            each["latency_ms"],
        )
        for each in server.items("best")
    )


def send(server):
    with Client(server.url) as client:
        for batch in pooled.BATCHES:
            client.post(*batch)


def test_a_migrated_database_is_like_one_that_got_the_same_batches(any_db, server, tmp_path):
    restore(pooled.FOLDER, any_db)
    send(server)
    with Server(any_db) as migrated:
        assert winners(migrated) == unordered(WINNERS)
        assert set(query_database(any_db, _COUNTS)) == set(
            query_database(str(tmp_path / "server.db"), _COUNTS)
        )
        for old, new in zip(migrated.items("results"), server.items("results"), strict=True):
            assert old | {"received_at": None} == new | {"received_at": None}

        rulings = [
            (each["ruling"], each["kernel"], (each["specialization"] or {}).get("T"), each["environment"])
            for each in migrated.items("rulings")
        ]
        assert unordered(rulings) == unordered(
            [
                *(("ban", "scan", length, ON_H100) for length in (1, 65536, None)),
                *(
                    ("ban", "gemm", None, f"{pooled.AMD} ({arch}), triton 3.6")
                    for arch in ("gfx942", "gfx950")
                ),
                ("pin", "pinned", 1, ON_H100),
                ("pin", "tile", None, f"{H100}, tilelang 0.2.0"),
            ]
        )
        for run, results in pooled.BATCHES:
            # One at a time too, since a result's neighbours can tell its specialisation.
            for part in results, results[:1]:
                assert migrated.post(run, part) == {"accepted": 0, "duplicates": len(part), "conflicts": []}
        assert winners(migrated) == unordered(WINNERS)


@pytest.mark.parametrize("table", ["csv", "jsonl"])
def test_an_exported_table_gives_the_same_problems(server, tmp_path, table):
    send(server)
    run, (first, *_) = pooled.BATCHES[0]
    server.post(run, [first | {"seq": 99, "specialization": {"dtype": "16", "strides": {"x": [1]}}}])
    file, copy = tmp_path / f"all.{table}", tmp_path / "copy.db"
    output_of("export", "--url", server.url, "--to", table, "--out", file)
    output_of("import", file, "--db", copy)
    assert unordered(json.loads(output_of("best", "--db", copy, "--format", "json"))) == unordered(
        server.items("best")
    )
    before = server.items("results")
    output_of("import", file, "--url", server.url)
    assert server.items("results") == before


def test_an_older_table_gives_the_derived_problems(server, tmp_path):
    """The importer sends a run's first timing alone, which for Inductor says nothing of its precision."""
    send(server)
    rows = map(json.loads, output_of("export", "--url", server.url, "--to", "jsonl").splitlines())
    older = (
        {name: cell for name, cell in row.items() if not name.startswith("specialization.")} for row in rows
    )
    file, copy = tmp_path / "older.jsonl", tmp_path / "copy.db"
    file.write_text("".join(json.dumps(row) + "\n" for row in older))
    output_of("import", file, "--db", copy)
    assert unordered(json.loads(output_of("best", "--db", copy, "--format", "json"))) == unordered(
        server.items("best")
    )
