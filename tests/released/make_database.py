"""Saves a populated database of today's schema, and what the server answers from it.

Run it once for each new revision, and never change what it wrote:
    PYTHONPATH=tests python tests/released/make_database.py
"""

import json
import sqlite3
import subprocess
import tempfile
import uuid
from pathlib import Path

from support.commands import output_of
from support.postgres import Postgres
from support.pruning import prune
from support.records import new_run, new_search, result
from support.server import Server
from tunebase_server.storage.db.migrate import REVISIONS

RUN = new_run(
    id=str(uuid.UUID(int=1)),
    tuner="tunebase",
    algorithm="exhaustive",
    model="llama",
    group="job",
    tags={"team": "serving"},
    timing={"statistic": "median", "cache": "flushed", "launch": "eager"},
    search_space={"size": 2**70},
    started_at="2026-01-01T00:00:00Z",
)
RESULTS = [
    result(0, block=32, latency_ms=2.0, baseline="config", kernel_path="kernels.py"),
    result(1, status="unfinished"),
    result(2, latency_ms=0.1 + 0.2, stage="final", samples=9, spread_ms=0.01, checked=True, registers=64),
    result(
        3,
        config={"z": 1.0, "a": [2**70], "maxnreg": None},
        status="crashed",
        error="é\n",
        facts={"signal": 11},
    ),
    result(4, "softmax", kernel_source="def softmax(): ...", measured_at="2026-01-01T00:00:01.5Z"),
    # These two are pruned.
    result(5, block=8, latency_ms=3.25, samples=3, spread_ms=0.5, measured_at="2026-01-01T00:00:02Z"),
    result(6, block=16, status="compile_error", error="no", measured_at="2026-01-01T00:00:03Z"),
]
SEARCH = new_search("matmul", "tuned", id=str(uuid.UUID(int=3)), group="job", configs=2, spent_s=1.5)
BATCHES = [(RUN, RESULTS), (new_run(id=str(uuid.UUID(int=2)), device=None), RESULTS[:1])]


def main():
    folder = Path(__file__).with_name(REVISIONS[-1])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        file, url = f"{scratch}/a.db", postgres.new_database()
        with Server(file) as server:
            for batch in BATCHES:
                server.post(*batch)
            server.post_searches(SEARCH)
            assert prune(file) == 2
            answers = {
                route: server.items(route) for route in ("results", "runs", "kernels", "best", "searches")
            }
        token = output_of("token", "create", "--db", file).strip()
        output_of("db", "copy", url, "--db", file)
        saved = {"token": token, "batches": BATCHES, "answers": answers}
        (folder / "expected.json").write_text(json.dumps(saved) + "\n")
        (folder / "sqlite.sql").write_text("\n".join(sqlite3.connect(file).iterdump()) + "\n")
        dump = subprocess.check_output(
            [postgres.programs / "pg_dump", "--inserts", "-O", "-x", url], text=True
        )
        lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET "))]
        (folder / "postgres.sql").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
